from __future__ import annotations

from mcp.server.fastmcp import Context, FastMCP
from mcp.server.session import ServerSession
from mcp.types import SamplingMessage, TextContent
from pydantic import BaseModel, Field

REQUESTS = [
    ("work", {"steps": 2}),
    ("book", {}, {"action": "accept", "content": {"guests": 4}}),
    ("book", {}, {"action": "decline"}),
    ("book", {}, {"action": "cancel"}),
    ("poem", {}),
    ("roots", {}),
]
mcp = FastMCP("context")
attempts = 0


class Booking(BaseModel):
    guests: int = Field(description="How many")
    window: bool = False


@mcp.tool()
async def work(steps: int, ctx: Context[ServerSession, None]) -> str:
    await ctx.info("starting")
    for step in range(steps):
        await ctx.report_progress(step + 1, steps, message="working")
    await mcp.get_context().warning("finished")
    return "done"


@mcp.tool()
async def book(ctx: Context) -> str:
    global attempts
    attempts += 1
    answer = await ctx.elicit("For how many?", schema=Booking)
    return f"{attempts} {answer.action} {answer.data if answer.action == 'accept' else ''}"


@mcp.tool()
async def poem(ctx: Context | None = None) -> str:
    message = SamplingMessage(role="user", content=TextContent(type="text", text="Write"))
    return (await ctx.session.create_message(messages=[message], max_tokens=50)).content.text


@mcp.tool()
async def roots(ctx: Context) -> list[str]:
    return [str(root.uri) for root in (await ctx.session.list_roots()).roots]


mcp.run()
