"""The client, as a server sees it: something to notify and to ask."""

from dataclasses import dataclass, field
from typing import Any

from mcp import types
from pydantic.alias_generators import to_camel
from pydantic_core import to_json
from wit_world.imports import host

from .. import calls
from .protocol import present

_QUESTION_KINDS = {"elicitation": "elicit", "sampling": "sample", "roots": "roots"}


class ServerSession:
    def __class_getitem__(cls, parameters: object) -> type:
        return cls

    @property
    def client_capabilities(self) -> types.ClientCapabilities:
        able = [name for name, kind in _QUESTION_KINDS.items() if calls.can_ask(kind)]
        return types.ClientCapabilities.model_validate({name: {} for name in able})

    @property
    def client_params(self) -> types.InitializeRequestParams:
        return types.InitializeRequestParams(
            protocolVersion=types.LATEST_PROTOCOL_VERSION,
            capabilities=self.client_capabilities,
            clientInfo=types.Implementation(name="toolcell", version="0"),
        )

    def check_client_capability(self, capability: types.ClientCapabilities) -> bool:
        wanted = capability.model_dump(exclude_none=True)
        return wanted.keys() <= self.client_capabilities.model_fields_set

    async def send_log_message(self, level: str, data: Any, logger: Any = None, **_: Any) -> None:
        host.log(host.Level[level.upper()], to_json(data, fallback=str).decode())

    async def send_progress_notification(
        self, progress_token: object, *args: Any, **named: Any
    ) -> None:
        await self.report_progress(*args, **named)

    async def report_progress(
        self, progress: float, total: float | None = None, message: str | None = None, **_: Any
    ) -> None:
        total = None if total is None else float(total)
        host.progress(float(progress), total, None if message is None else str(message))

    async def send_resource_updated(self, uri: object) -> None:
        host.resource_updated(str(uri))

    async def send_tool_list_changed(self) -> None:
        host.list_changed(host.Listing.TOOLS)

    async def send_resource_list_changed(self) -> None:
        host.list_changed(host.Listing.RESOURCES)

    async def send_prompt_list_changed(self) -> None:
        host.list_changed(host.Listing.PROMPTS)

    async def send_notification(self, notification: Any, **_: Any) -> None:
        notification = getattr(notification, "root", notification)
        match notification.method.split("/")[1:]:
            case [listing, "list_changed"]:
                host.list_changed(host.Listing[listing.upper()])
            case ["resources", "updated"]:
                await self.send_resource_updated(notification.params.uri)
            case ["message"]:
                await self.send_log_message(notification.params.level, notification.params.data)
            case _:
                raise NotImplementedError(f"toolcell cannot send {notification.method}")

    async def create_message(
        self, messages: list[Any], *, related_request_id: object = None, **options: Any
    ) -> types.CreateMessageResult | types.CreateMessageResultWithTools:
        params = present(messages=messages, **{to_camel(key): it for key, it in options.items()})
        answer = await calls.ask("sample", params)
        if "tools" in params:
            return types.CreateMessageResultWithTools.model_validate(answer)
        return types.CreateMessageResult.model_validate(answer)

    async def list_roots(self) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate(await calls.ask("roots", {}))

    async def elicit_form(
        self, message: str, requestedSchema: Any = None, *, requested_schema: Any = None, **_: Any
    ) -> types.ElicitResult:
        params = {"message": message, "requestedSchema": requestedSchema or requested_schema}
        return types.ElicitResult.model_validate(await calls.ask("elicit", params))

    elicit = elicit_form

    async def elicit_url(
        self, message: str, url: str, elicitation_id: str, **_: Any
    ) -> types.ElicitResult:
        params = {"mode": "url", "message": message, "url": url, "elicitationId": elicitation_id}
        return types.ElicitResult.model_validate(await calls.ask("elicit", params))


SESSION = ServerSession()


def announce_changed_lists() -> None:
    for listing in host.Listing:
        host.list_changed(listing)


@dataclass
class RequestContext:
    """The host keeps request ids and progress tokens to itself, so these are placeholders."""

    lifespan_context: Any
    session: ServerSession = SESSION
    request_id: str = "0"
    request: None = None
    close_sse_stream: None = None
    meta: Any = field(default_factory=lambda: types.RequestParams.Meta(progressToken=0))

    def __class_getitem__(cls, parameters: object) -> type:
        return cls
