import argparse
import csv
import hashlib
import io
import logging
import signal
import statistics
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml
from dotenv import load_dotenv
from mcp.server.fastmcp import FastMCP

REQUESTS = [
    ("convert", {"zone": "Asia/Tokyo"}),
    ("convert", {"zone": "Mars/Olympus"}),
    ("crunch", {}),
    ("rare", {}),
    ("files", {}),
]
load_dotenv()
logging.basicConfig(level=logging.INFO, handlers=[logging.FileHandler("server.log")])
mcp = FastMCP("standard library")


@mcp.tool()
def convert(zone: str) -> str:
    moment = datetime.strptime("2024-07-01 12", "%Y-%m-%d %H").replace(
        tzinfo=ZoneInfo("Europe/Paris")
    )
    return moment.astimezone(ZoneInfo(zone)).isoformat()


@mcp.tool()
def crunch():
    [row] = csv.reader(io.StringIO("1,2,6"))
    return [
        statistics.mean(map(int, row)),
        hashlib.sha256(b"a").hexdigest(),
        yaml.safe_load("a: [1]"),
    ]


@mcp.tool()
def rare():
    import colorsys
    import xml.dom.minidom

    return [
        colorsys.rgb_to_hsv(1, 0, 0),
        xml.dom.minidom.parseString("<a/>").toxml(),
        "中".encode("big5").hex(),
    ]


@mcp.tool()
def files():
    logging.getLogger("files").critical("noted")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "é.txt").write_text("ü", encoding="utf-8")
        names = [path.name for path in Path(folder).iterdir()]
    return [names, "noted" in Path("server.log").read_text()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--transport", default="stdio")
    signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
    mcp.run(parser.parse_args().transport)
