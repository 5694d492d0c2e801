"""Turns MCP's JSON values into those of the `toolcell:plugin` WIT package."""

from base64 import b64decode

from wit_world.exports import prompts, tools
from wit_world.imports import toolcell_plugin_types as wit

from .pydantic_core.json_text import json_text
from .sdk.protocol import Json, Reply


def _extra(value: Json, *keys: str) -> str | None:
    fields = {key: value[key] for key in keys if value.get(key) is not None}
    return json_text(fields) if fields else None


def tool(listing: Json) -> tools.Tool:
    hints = listing.get("annotations", {})
    keys = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "title")
    output_schema = listing.get("outputSchema")
    return tools.Tool(
        listing["name"],
        listing.get("description"),
        json_text(listing["inputSchema"]),
        None if output_schema is None else json_text(output_schema),
        tools.Annotations(*map(hints.get, keys)),
        _extra(listing, "title", "icons", "_meta"),
    )


def resource_info(listing: Json) -> wit.ResourceInfo:
    return wit.ResourceInfo(
        listing.get("uri") or listing["uriTemplate"],
        listing["name"],
        listing.get("description"),
        listing.get("mimeType"),
        _extra(listing, "title", "size", "icons", "annotations", "_meta"),
    )


def resource_contents(contents: Json) -> wit.ResourceContents:
    if "text" in contents:
        body = wit.ResourceBody_Text(_valid(contents["text"]))
    else:
        body = wit.ResourceBody_Blob(b64decode(contents["blob"]))
    return wit.ResourceContents(contents["uri"], contents.get("mimeType"), body)


def _valid(text: str) -> str:
    """Raises for a lone surrogate, which would trap on its way to the host."""
    return text if text.isascii() else text.encode().decode()


def content(block: str | Json) -> wit.Content:
    if isinstance(block, str):
        return wit.Content(wit.ContentBody_Text(_valid(block)), None)
    match block["type"]:
        case "text":
            body = wit.ContentBody_Text(_valid(block["text"]))
        case "image":
            body = wit.ContentBody_Image(wit.Media(b64decode(block["data"]), block["mimeType"]))
        case "audio":
            body = wit.ContentBody_Audio(wit.Media(b64decode(block["data"]), block["mimeType"]))
        case "resource_link":
            body = wit.ContentBody_Link(resource_info(block))
        case _:
            body = wit.ContentBody_Embedded(resource_contents(block["resource"]))
    return wit.Content(body, _extra(block, "annotations", "_meta"))


def tool_result(reply: Reply) -> tools.ToolResult:
    blocks = [content(block) for block in reply.content]
    structured = reply.structured and _valid(reply.structured)
    return tools.ToolResult(blocks, structured, reply.is_error, reply.meta)


def prompt(listing: Json) -> prompts.Prompt:
    arguments = [
        prompts.Argument(it["name"], it.get("description"), bool(it.get("required")))
        for it in listing.get("arguments", ())
    ]
    extra = _extra(listing, "title", "icons", "_meta")
    return prompts.Prompt(listing["name"], listing.get("description"), arguments, extra)


def prompt_result(result: Json) -> prompts.PromptResult:
    messages = [
        prompts.Message(prompts.Role[it["role"].upper()], content(it["content"]))
        for it in result["messages"]
    ]
    return prompts.PromptResult(result.get("description"), messages)
