"""Splits a Google, NumPy or Sphinx docstring into a summary and notes on the parameters."""

import re
import textwrap

_PARAMETERS = {"args", "arguments", "params", "parameters"}
_GOOGLE_SECTION = re.compile(
    r"(?:\A|\n[ \t]*\n)(\w[\w \-]*):(?:[ \t]+\S.*)?[ \t]*\n"  # After a blank line, a title,
    r"([ \t]+\S.*\n(?:[ \t]+.*\n|\n(?=\n*[ \t]))*)"  # and directly below it, indented lines.
)
_NUMPY_TITLE = re.compile(r"^(\w[\w ]*)\n-{3,}[ \t]*\n", re.MULTILINE)
_SPHINX_FIELD = re.compile(
    r"^:(param|parameter|arg|argument|key|keyword|type|returns?|rtype|raises?)\b([^:\n]*):",
    re.MULTILINE,
)

type Parsed = tuple[str | None, dict[str, str]]


def _entries(body: str) -> list[tuple[str, str]]:
    """Splits a section at its least indented lines, into each such line and what follows it."""
    entries = re.split(r"\n(?=\S)", textwrap.dedent(body).strip("\n"))
    parts = (entry.partition("\n") for entry in entries)
    return [(first, textwrap.dedent(rest).rstrip()) for first, _, rest in parts]


def _google(text: str) -> Parsed | None:
    starts, notes, position = [], {}, 0
    while section := _GOOGLE_SECTION.search(text, position):
        starts.append(section.start())
        position = section.end() - 1
        if section[1].lower() in _PARAMETERS:
            for first, rest in _entries(section[2]):
                if named := re.match(r"(\w+)[^:]*:(.*)", first):
                    notes[named[1]] = f"{named[2].strip()}\n{rest}".strip()
    return (text[: starts[0]].rstrip() or None, notes) if starts else None


def _numpy(text: str) -> Parsed | None:
    summary, *sections = _NUMPY_TITLE.split(text)
    notes = {
        name.strip(): note
        for title, body in zip(sections[::2], sections[1::2], strict=True)
        if title.lower() in _PARAMETERS
        for first, note in _entries(body)
        for name in first.partition(":")[0].split(",")
    }
    return (summary.rstrip() or None, notes) if sections else None


def _sphinx(text: str) -> Parsed | None:
    summary, *fields = _SPHINX_FIELD.split(text)
    notes = {
        names.split()[-1]: " ".join(note.split())
        for kind, names, note in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        if kind.startswith(("param", "arg", "key")) and names.strip()
    }
    return (summary.rstrip() or None, notes) if fields else None


def parse(docstring: str | None) -> Parsed:
    if not docstring:
        return None, {}
    text = f"{docstring}\n"
    return _google(text) or _numpy(text) or _sphinx(text) or (docstring, {})
