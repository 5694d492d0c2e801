from catalogue import tools
from mcp.server.fastmcp import FastMCP

REQUESTS = [("price", {"item": "tea"}), ("price", {"item": "gold"})]
mcp = FastMCP("folder")
tools.Shop().register(mcp)

if __name__ == "__main__":
    mcp.run()
