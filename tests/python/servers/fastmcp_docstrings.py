from fastmcp import FastMCP

REQUESTS = [("google", {"city": "Oslo"})]
mcp = FastMCP("docstrings")


@mcp.tool
def google(city: str, days: int = 1):
    """Gets a forecast.

    It may be wrong.

    Args:
        city (str): Where, which may take
            two lines.
        days: How far ahead

    Returns:
        The forecast.
    """
    return city


@mcp.tool
def crowded(city: str):
    """
    Gets a forecast.
    Args:
        city: Where
    Returns:
        The forecast.
    """


@mcp.tool
def numpy(x: int, y: int):
    """Plots a point.

    Parameters
    ----------
    x : int
        Across.
    y
        Up.
    """


@mcp.tool
def sphinx(path: str):
    """Reads a file.

    :param path: Which one.
    :return: Its text.
    """


@mcp.tool
def prose(a: int):
    """Does a thing.

    Steps:
    - one
    - two

    Note: nothing else.
    """


@mcp.tool
def example(a: int):
    """Does a thing.

    Example:
        example(1)

    And more.
    """


mcp.run()
