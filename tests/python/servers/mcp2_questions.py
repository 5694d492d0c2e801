from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, ElicitationResult, MCPServer, Resolve
from pydantic import BaseModel

REQUESTS = [
    (
        "twice",
        {},
        {"action": "accept", "content": {"ok": True}},
        {"action": "accept", "content": {"ok": False}},
    ),
    ("delete", {"path": "tmp"}),
    ("delete", {"path": "home"}, {"action": "accept", "content": {"ok": True}}),
    ("delete", {"path": "home"}, {"action": "decline"}),
    ("consider", {"path": "home"}, {"action": "decline"}),
]
mcp = MCPServer("questions")


class Confirmation(BaseModel):
    ok: bool


def confirmed(path: str) -> Confirmation | Elicit[Confirmation]:
    return Confirmation(ok=True) if path == "tmp" else Elicit(f"Delete {path}?", Confirmation)


@mcp.tool()
async def twice(ctx: Context) -> list[bool]:
    await ctx.report_progress(1)
    return [(await ctx.elicit("Sure?", Confirmation)).data.ok for _ in range(2)]


@mcp.tool()
def delete(path: str, confirmation: Annotated[Confirmation, Resolve(confirmed)]) -> str:
    return f"{path} {confirmation.ok}"


@mcp.tool()
def consider(
    path: str, answer: Annotated[ElicitationResult[Confirmation], Resolve(confirmed)]
) -> str:
    return answer.action


mcp.run()
