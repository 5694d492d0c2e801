from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware, MiddlewareContext

REQUESTS = [
    ("shout", {"text": "a"}),
    ("shout", {"text": "secret"}),
    ("math_invert", {"n": 4}),
    ("crash", {}),
    ("read", "constants://math/pi"),
]
mcp = FastMCP("main", mask_error_details=True)
math = FastMCP("math")


class Censor(Middleware):
    async def on_call_tool(self, context: MiddlewareContext, call_next):
        if "secret" in context.message.arguments.values():
            raise ToolError(f"{context.message.name} may not say that")
        return await call_next(context)

    async def on_list_tools(self, context, call_next):
        return [tool for tool in await call_next(context) if "unlisted" not in tool.tags]


@mcp.tool
def shout(text: str) -> str:
    return text.upper()


@mcp.tool
def crash():
    raise RuntimeError("a detail that the client must not see")


mcp.tool(shout, name="whisper", tags={"unlisted"})
mcp.tool(shout, name="draft", tags={"disabled"})
mcp.disable(tags={"disabled"})
mcp.add_middleware(Censor())
mcp.mount(math, namespace="math")


@math.tool
def invert(n: int) -> float:
    return 1 / n


@math.resource("constants://pi")
def pi() -> str:
    return "3.14"


mcp.run()
