"""Lists and calls the demo tools with the official Python SDK, version 1 (`pip install "mcp<2"`).

python mcp1.py toolcell serve --demo
python mcp1.py http://127.0.0.1:8000/mcp
python mcp1.py http://127.0.0.1:8000/sse
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamablehttp_client

CALLS = json.loads(Path(__file__).with_name("calls.json").read_text())


def connect(target, *arguments):
    if "://" in target:
        return sse_client(target) if target.endswith("/sse") else streamablehttp_client(target)
    return stdio_client(StdioServerParameters(command=target, args=arguments, env=os.environ))


async def main():
    async with connect(*sys.argv[1:]) as streams, ClientSession(*streams[:2]) as session:
        print("MCP", (await session.initialize()).protocolVersion)
        print("tools:", *(tool.name for tool in (await session.list_tools()).tools))
        for call in CALLS:
            result = await session.call_tool(**call)
            print(call["name"] + (" failed:" if result.isError else ":"), result.content[0].text)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main())
