from mcp.server.fastmcp import FastMCP

REQUESTS = [("add_tool", {"a": 8, "b": 5}), ("sub_tool", {"a": 8, "b": 5})]
mcp = FastMCP("计算器", host="127.0.0.1", port=8123)


@mcp.tool()
def add_tool(a: int, b: int):
    """两个数字相加

    参数：a 和 b
    """
    return a + b


@mcp.tool()
def sub_tool(a: int, b: int):
    """两个数字相减"""
    return a - b


if __name__ == "__main__":
    mcp.run(transport="sse")
