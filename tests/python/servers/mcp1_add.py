from mcp.server import FastMCP

REQUESTS = [
    ("add", {"a": 2, "b": 3}),
    ("add", {"a": "5", "b": 5.0}),
    ("add", {"a": 5.5, "b": 1}),
    ("add", {"a": "five", "b": 1}),
    ("add", {"a": None, "b": 1}),
    ("add", {"a": 1}),
    ("add", {"a": 1, "b": 2, "c": 3}),
    ("add", {"a": 18446744073709551616, "b": 1}),
]
mcp = FastMCP("add")


@mcp.tool()
def add(a: int, b: int) -> int:
    """Add two numbers"""
    return a + b


mcp.run()
