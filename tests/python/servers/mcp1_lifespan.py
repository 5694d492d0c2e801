import sqlite3
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from mcp.server.fastmcp import Context, FastMCP

REQUESTS = [("spend", {"amount": 2.5}), ("spend", {"amount": 4}), ("audit", {})]


@dataclass
class App:
    database: sqlite3.Connection


@asynccontextmanager
async def lifespan(server):
    with closing(sqlite3.connect("expenses.db")) as database:
        database.execute("create table expenses (amount real)")
        yield App(database)


mcp = FastMCP("lifespan", lifespan=lifespan)


@mcp.tool()
def spend(amount: float, ctx: Context) -> float:
    with ctx.request_context.lifespan_context.database as database:
        database.execute("insert into expenses values (?)", (amount,))
    return database.execute("select sum(amount) from expenses").fetchone()[0]


@mcp.tool()
def audit() -> str:
    log.write("audited")
    log.seek(0)
    return log.read()


with open("audit.log", "w+") as log:
    mcp.run()
