from fastmcp import FastMCP
from fastmcp.prompts import Message

REQUESTS = [
    ("read", "data://config"),
    ("read", "path://a/b%20c"),
    ("read", "items://3?unit=kg"),
    ("read", "data://blob"),
    ("prompt", "plan", {"goal": "tea", "steps": "[1, 2]"}),
    ("prompt", "chat", {}),
]
mcp = FastMCP("resources")


@mcp.resource("data://config", tags={"settings"})
def config() -> dict:
    """The settings."""
    return {"theme": "é"}


@mcp.resource("data://blob", mime_type="application/zip")
def blob() -> bytes:
    return b"PK"


@mcp.resource("path://{rest*}")
def path(rest: str) -> str:
    return rest


@mcp.resource("items://{count}{?unit}")
async def items(count: int, unit: str = "g") -> str:
    return f"{count * 2}{unit}"


@mcp.prompt
def plan(goal: str, steps: list[int] | None = None) -> str:
    """Makes a plan.

    Args:
        goal: What for
    """
    return f"{goal} {steps}"


@mcp.prompt(name="chat", description="A start")
def conversation():
    return [Message("Hi"), Message({"a": 1}, role="assistant"), "Bye"]


mcp.run()
