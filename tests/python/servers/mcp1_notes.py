from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError

REQUESTS = [
    ("list_notes", {}),
    ("add_note", {"text": "milk"}),
    ("add_note", {"text": 'é "ü"\n😀'}),
    ("list_notes", {}),
    ("delete_note", {"index": 5}),
    ("delete_note", {"index": 0}),
    ("first_note", {}),
    ("delete_note", {"index": 0}),
    ("first_note", {}),
]
mcp = FastMCP("notes", dependencies=["nothing"], log_level="ERROR")
notes = []


@mcp.tool()
def add_note(text: str) -> str:
    print("adding", text)
    notes.append(text)
    return f"{len(notes)}: {text}"


@mcp.tool()
def list_notes() -> list[str]:
    return notes


@mcp.tool()
def first_note() -> str:
    return notes[0]


@mcp.tool()
def delete_note(index: int) -> None:
    if index >= len(notes):
        raise ToolError(f"there is no note {index}")
    del notes[index]


if __name__ == "__main__":
    try:
        mcp.run()
    finally:
        notes.append("this runs only at exit")
