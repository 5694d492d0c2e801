from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

REQUESTS = [
    ("get_stock", {"sku": "A-1"}),
    ("get_stock", {"sku": "Z-9"}),
    ("get_stock", {}),
    ("crash", {}),
]
mcp = MCPServer("stock", version="1.0", instructions="Ask about stock.")
STOCK = {"A-1": 12}


@mcp.tool()
def get_stock(sku: str) -> dict[str, str | int]:
    """How many are in stock."""
    if sku not in STOCK:
        raise ToolError(f"Unknown SKU: {sku}")
    return {"sku": sku, "quantity": STOCK[sku]}


@mcp.tool()
def crash() -> str:
    raise RuntimeError("a detail that the client must not see")


if __name__ == "__main__":
    mcp.run()
