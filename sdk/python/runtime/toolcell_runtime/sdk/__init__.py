"""The server APIs of mcp 1, mcp 2 and fastmcp, on one implementation."""
