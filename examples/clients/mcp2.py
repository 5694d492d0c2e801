"""Lists and calls the demo tools with the official Python SDK, version 2 (`pip install "mcp>=2"`).

python mcp2.py toolcell serve --demo
python mcp2.py http://127.0.0.1:8000/mcp
python mcp2.py http://127.0.0.1:8000/sse
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client


def connect(target, *arguments):
    if "://" in target:
        return Client(sse_client(target) if target.endswith("/sse") else target)
    return Client(StdioServerParameters(command=target, args=arguments, env=os.environ))


async def main():
    async with connect(*sys.argv[1:]) as client:
        print("MCP", client.protocol_version)
        print("tools:", *(tool.name for tool in (await client.list_tools()).tools))
        for call in json.loads(Path(__file__).with_name("calls.json").read_text()):
            result = await client.call_tool(**call)
            print(call["name"] + (" failed:" if result.is_error else ":"), result.content[0].text)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main())
