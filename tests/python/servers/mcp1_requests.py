import json
import os
import ssl
import urllib.error
import urllib.request

import requests
from mcp.server.fastmcp import FastMCP

REQUESTS = [
    ("fetch", {"path": "/moved"}),
    ("fetch", {"path": "/missing"}),
    ("fetch", {"path": "/slow"}),
    ("submit", {}),
    ("open_url", {"path": "/moved"}),
    ("open_url", {"path": "/missing"}),
    ("open_url", {"path": "/", "body": "a=1"}),
]
mcp = FastMCP("requests")
ORIGIN = os.getenv("ORIGIN")
session = requests.Session()
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=0))


@mcp.tool()
def fetch(path: str):
    try:
        response = session.get(ORIGIN + path, headers={"x-tag": "t"}, timeout=0.3)
    except requests.Timeout:
        return "timed out"
    response.raise_for_status()
    return [response.reason, len(response.history), response.json()]


@mcp.tool()
def submit():
    return [requests.post(ORIGIN, data={"a": "é"}).json(), session.put(ORIGIN, json=[1]).json()]


@mcp.tool()
def open_url(path: str, body: str = ""):
    request = urllib.request.Request(ORIGIN + path, data=body.encode() or None)
    try:
        with urllib.request.urlopen(
            request, timeout=5, context=ssl.create_default_context()
        ) as reply:
            return [reply.status, reply.headers.get_content_type(), json.load(reply)]
    except urllib.error.HTTPError as error:
        return str(error)


mcp.run()
