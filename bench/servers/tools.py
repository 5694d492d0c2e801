"""Served unchanged by the Python SDK and by toolcell. Given a transport, it listens on loopback."""

import sys

from mcp.server import MCPServer

mcp = MCPServer("bench")


@mcp.tool()
def add(a: int, b: int) -> int:
    """Adds two integers."""
    return a + b


@mcp.tool()
def primes(below: int) -> int:
    """Counts primes, by trial division."""
    count = 0
    for number in range(2, below):
        divisor = 2
        while divisor * divisor <= number and number % divisor:
            divisor += 1
        count += divisor * divisor > number
    return count


if __name__ == "__main__":
    if len(sys.argv) > 1:
        mcp.run(sys.argv[1], host="127.0.0.1", port=0)
    else:
        mcp.run()
