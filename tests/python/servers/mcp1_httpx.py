import asyncio
import os

import httpx
from mcp.server.fastmcp import FastMCP

REQUESTS = [
    ("get", {"path": "/a b"}),
    ("get", {"path": "/moved"}),
    ("get", {"path": "/missing"}),
    ("post", {}),
    ("stream", {}),
    ("hurry", {}),
]
mcp = FastMCP("httpx")
ORIGIN = os.environ["ORIGIN"]
client = httpx.AsyncClient(base_url=ORIGIN, headers={"x-tag": "shared"})


@mcp.tool()
def get(path: str) -> dict:
    response = httpx.get(ORIGIN + path, params={"q": "é"}, follow_redirects=True)
    return response.raise_for_status().json()


@mcp.tool()
async def post() -> list[int]:
    sent = [client.post("/", json={"n": 1}), client.put("/", content=b"x" * 300_000)]
    return [len(response.json()["body"]) for response in await asyncio.gather(*sent)]


@mcp.tool()
async def stream() -> list[str]:
    async with client.stream("GET", "/lines") as response:
        return [line async for line in response.aiter_lines()]


@mcp.tool()
async def hurry() -> str:
    try:
        return (await client.get("/slow", timeout=0.05)).text
    except httpx.TimeoutException as error:
        return type(error).__name__


mcp.run()
