from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from fastmcp import Context, FastMCP
from fastmcp.dependencies import CurrentContext, Depends
from fastmcp.server.dependencies import get_context

REQUESTS = [
    ("visit", {}),
    ("visit", {}),
    ("query", {"table": "t"}),
    ("query", {"table": "u"}),
    (
        "ask",
        {},
        {"action": "accept", "content": {"value": "tea"}},
        {"action": "accept", "content": {"name": "Ada"}},
    ),
]
closed = []


@asynccontextmanager
async def lifespan(server):
    yield {"greeting": "hello"}


@contextmanager
def connection():
    yield "connected"
    closed.append(True)


@dataclass
class Guest:
    name: str


mcp = FastMCP("context", lifespan=lifespan)


@mcp.tool
async def visit(ctx: Context) -> str:
    visits = (await ctx.get_state("visits") or 0) + 1
    await ctx.set_state("visits", visits)
    await ctx.info("visited", extra={"visits": visits})
    await get_context().log("leaving", level="warning")
    await ctx.report_progress(progress=1, total=2)
    return f"{ctx.lifespan_context['greeting']} {visits}"


@mcp.tool
def query(table: str, database: str = Depends(connection)) -> str:
    return f"{table} {database} {closed}"


@mcp.tool
async def ask(ctx: Context = CurrentContext()) -> str:
    drink = await ctx.elicit("What?", response_type=["tea", "coffee"])
    guest = await ctx.elicit("Who?", response_type=Guest)
    return f"{drink.data} for {guest.data}"


mcp.run()
