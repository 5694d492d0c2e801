"""The work itself. It does not import the SDK, so its test needs nothing installed."""


def greeting(name: str) -> str:
    if not name:
        raise ValueError("The name is empty.")
    return f"Hello, {name}!"
