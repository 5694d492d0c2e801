from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.prompts import base
from mcp.types import Completion, PromptReference
from pydantic import Field

REQUESTS = [
    ("prompt", "review", {"code": "x = 1"}),
    ("prompt", "review", {"code": "x", "depth": "3"}),
    ("prompt", "review", {}),
    ("prompt", "debug", {"error": "boom"}),
    ("prompt", "raw", {}),
    ("complete", {"type": "ref/prompt", "name": "review"}, {"name": "code", "value": "p"}),
]
mcp = FastMCP("prompts")


@mcp.prompt(title="Code review")
def review(code: str = Field(description="What to review"), depth: int = 1) -> str:
    """Asks for a review."""
    return f"Review {code} to depth {depth + 1}"


@mcp.prompt("debug")
async def debugging(error: str) -> list[base.Message]:
    return [base.UserMessage(error), base.AssistantMessage("What have you tried?")]


@mcp.prompt()
def raw():
    return [
        {"role": "assistant", "content": {"type": "text", "text": "a"}},
        {"role": "user", "content": "b"},
        "c",
    ]


@mcp.completion()
async def complete(ref, argument, context):
    if isinstance(ref, PromptReference):
        return Completion(
            values=[it for it in ("print", "pass", "def") if it.startswith(argument.value)]
        )


mcp.run()
