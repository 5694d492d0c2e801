import shutil

from conftest import ROOT


def test_the_example_keeps_its_notes_between_calls(home):
    shutil.copy(ROOT / "examples/python/notes.py", home.plugins)
    client = home.serve(plugin="notes")
    client.text("add_note", title="Shopping", text="Buy tea")
    found = client.call("search_notes", query="TEA")["structuredContent"]
    assert found == {"result": [{"title": "Shopping", "text": "Buy tea"}]}
    assert "already" in client.failure("add_note", title="Shopping", text="Buy milk")
    assert (
        client.request("resources/read", uri="notes://Shopping")["contents"][0]["text"] == "Buy tea"
    )
