"""A component that never heard of toolcell: each function of wit/world.wit becomes a tool.

componentize-py --wit-path wit --world diffs componentize app --output diffs.wasm
toolcell build diffs.wasm
"""

import difflib

import wit_world
from componentize_py_types import Err


class WitWorld(wit_world.WitWorld):
    def compare_texts(self, before: str, after: str) -> wit_world.Comparison:
        old, new = before.splitlines(), after.splitlines()
        changed = [line for line in difflib.ndiff(old, new) if line.startswith(("- ", "+ "))]
        return wit_world.Comparison(difflib.SequenceMatcher(None, old, new).ratio(), changed)

    def closest_word(self, word: str, choices: list[str]) -> str:
        matches = difflib.get_close_matches(word, choices, n=1)
        if not matches:
            raise Err(f"Nothing is like {word!r}.")
        return matches[0]
