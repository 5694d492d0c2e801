"""Calls ask_name at the URL with the official client, once in each era, and answers it."""

import asyncio
import sys

from mcp import Client, types


async def answer(_context, params):
    print(params.message)
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def main():
    for mode in ["legacy", "auto"]:
        async with Client(sys.argv[1], mode=mode, elicitation_callback=answer) as client:
            print(client.protocol_version)
            result = await client.call_tool("ask_name", {})
            print(result.content[0].text)


asyncio.run(main())
