import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor

import anyio
from mcp.server.fastmcp import FastMCP

REQUESTS = [
    ("race", {}),
    ("impatient", {}),
    ("offload", {}),
    ("grouped", {}),
    ("wrapped", {"n": 2}),
    ("count", {}),
]
mcp = FastMCP("asyncio")


async def after(seconds, value):
    await asyncio.sleep(seconds)
    return value


@mcp.tool()
async def race() -> list[str]:
    return [await it for it in asyncio.as_completed([after(0.05, "slow"), after(0, "quick")])]


@mcp.tool()
async def impatient() -> str:
    try:
        return await asyncio.wait_for(after(10, "late"), 0.01)
    except TimeoutError:
        return "gave up"


@mcp.tool()
async def offload() -> list[int]:
    with ThreadPoolExecutor() as pool:
        pooled = sum(pool.map(abs, [-1, -2]))
    return [
        pooled,
        await asyncio.to_thread(lambda: asyncio.run(after(0, 4))),
        await asyncio.get_running_loop().run_in_executor(None, len, "ab"),
        await anyio.to_thread.run_sync(len, "abc"),
    ]


@mcp.tool()
async def grouped() -> list[int]:
    results = asyncio.Queue()
    async with anyio.create_task_group() as group:
        group.start_soon(results.put, 1)
        with anyio.move_on_after(0.01):
            await anyio.sleep(10)
    return [await results.get()]


def doubled(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        return 2 * await function(*args, **kwargs)

    return wrapper


@mcp.tool()
@doubled
async def wrapped(n: int) -> int:
    return n


@mcp.tool()
async def count() -> list[str]:
    return [tool.name for tool in await mcp.list_tools()]


async def main():
    await after(0.001, None)
    await mcp.run_stdio_async()


asyncio.run(main())
