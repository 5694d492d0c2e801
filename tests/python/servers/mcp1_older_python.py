import ast
import asyncio
import operator
import sqlite3

from mcp.server.fastmcp import FastMCP

REQUESTS = [
    ("calculate", {"expression": "2 * (3 + 0.5)"}),
    ("calculate", {"expression": "True + 'a'"}),
    ("small", {}),
    ("journal", {}),
]
mcp = FastMCP("older Python")
OPERATORS = {ast.Add: operator.add, ast.Mult: operator.mul}
asyncio.get_event_loop().run_until_complete(asyncio.sleep(0))


def evaluate(node):
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
    if isinstance(node, ast.Num):
        return node.n
    raise ValueError("not a number")


@mcp.tool()
def calculate(expression: str) -> float:
    return evaluate(ast.parse(expression, mode="eval").body)


@mcp.tool()
def small():
    return {"numbers": [1.5e-5, 1e-7, 1e16], "text": "1e-07", None: ()}


@mcp.tool()
def journal() -> int:
    database = sqlite3.connect("journal.db")
    database.executescript("pragma journal_mode=wal; create table t (n); insert into t values (1)")
    return sqlite3.connect("journal.db").execute("select n from t").fetchone()[0]


mcp.run()
