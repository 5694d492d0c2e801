"""The component's exports. Nothing may escape from one but `Err`: any other exception is a trap."""

import json
import sys
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.exports import completions, prompts, resources, tools
from wit_world.imports import toolcell_plugin_types as wit

from . import calls, convert, failures, loading
from .sdk.errors import NotFoundError, ResourceNotFoundError
from .sdk.lowlevel import Handler
from .sdk.protocol import Reply

# `json.loads` without its checks for what the host never sends.
_scan_json = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
_handlers: dict[str, Handler] = {}


class Loader:
    def load(self, entry: str) -> None:
        global _handlers
        try:
            _handlers = loading.load(entry).handlers
        except loading.LoadError as error:
            raise Err(_encodable(str(error))) from None


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _message(error: BaseException) -> str:
    return _encodable(failures.sandbox_cause(error) or str(error) or type(error).__name__)


def _not_found(*request: object) -> None:
    raise NotFoundError


def _list[T](method: str, convert_one: Callable[[Any], T]) -> list[T]:
    if method not in _handlers:
        return []
    try:
        return [convert_one(each) for each in calls.run_unasked(_handlers[method])]
    except BaseException as error:
        if method == "list_tools":
            raise Err(_encodable(failures.explain(error))) from None
        # An error here would unload the plugin, where on its SDK the tools would still work.
        print(f"{method} failed: {failures.explain(error)}", file=sys.stderr)
        return []


def _failing_with_wit_error[**P, T](export: Callable[P, T]) -> Callable[P, T]:
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return export(*args, **kwargs)
        except NotFoundError, ResourceNotFoundError:
            raise Err(wit.Error_NotFound()) from None
        except BaseException as error:
            raise Err(wit.Error_Failed(_message(error))) from None

    return guarded


class Tools:
    def list_tools(self) -> list[tools.Tool]:
        return _list("list_tools", convert.tool)

    def call_tool(self, name: str, arguments: str, context: wit.Context) -> tools.Outcome:
        try:
            reply = calls.run(context, _handlers["call_tool"], name, _scan_json(arguments, 0)[0])
            if type(reply) is not Reply:
                return tools.Outcome_NeedsInput(reply)
            return tools.Outcome_Done(convert.tool_result(reply))
        except BaseException as error:
            return tools.Outcome_Done(convert.tool_result(Reply([_message(error)], is_error=True)))


class Resources:
    def list_resources(self) -> list[wit.ResourceInfo]:
        return _list("list_resources", convert.resource_info)

    def list_templates(self) -> list[wit.ResourceInfo]:
        return _list("list_resource_templates", convert.resource_info)

    @_failing_with_wit_error
    def read_resource(self, uri: str, context: wit.Context) -> resources.Outcome:
        result = calls.run(context, _handlers.get("read_resource", _not_found), uri)
        if isinstance(result, wit.NeedsInput):
            return resources.Outcome_NeedsInput(result)
        return resources.Outcome_Done([convert.resource_contents(each) for each in result])


class Prompts:
    def list_prompts(self) -> list[prompts.Prompt]:
        return _list("list_prompts", convert.prompt)

    @_failing_with_wit_error
    def get_prompt(
        self, name: str, arguments: list[tuple[str, str]], context: wit.Context
    ) -> prompts.Outcome:
        result = calls.run(context, _handlers.get("get_prompt", _not_found), name, dict(arguments))
        if isinstance(result, wit.NeedsInput):
            return prompts.Outcome_NeedsInput(result)
        return prompts.Outcome_Done(convert.prompt_result(result))


class Completions:
    @_failing_with_wit_error
    def complete(
        self, target: completions.Target, argument: str, typed: str, others: list[tuple[str, str]]
    ) -> list[str]:
        if "completion" not in _handlers:
            return []
        if isinstance(target, completions.Target_Prompt):
            reference = {"type": "ref/prompt", "name": target.value}
        else:
            reference = {"type": "ref/resource", "uri": target.value}
        request = reference, {"name": argument, "value": typed}, {"arguments": dict(others)}
        return list(map(str, calls.run_unasked(_handlers["completion"], *request)["values"]))
