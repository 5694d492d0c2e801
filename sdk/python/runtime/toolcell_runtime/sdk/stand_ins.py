"""Families of fastmcp modules that a script may import, although a sandbox has no use for them."""

from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..system.refusals import refuse
from .middleware import Middleware


class Authentication:
    """Any provider or verifier. fastmcp itself consults these only on its own HTTP transport."""

    def __init__(self, *settings: Any, **named: Any) -> None:
        vars(self).update(named)


class Client:
    __init__ = refuse("MCP clients are not supported in toolcell")


class Observer(Middleware):
    """Middleware that only writes a log, as the host does anyway."""

    def __init__(self, *settings: Any, **named: Any) -> None:
        pass


_FAMILIES = {
    "fastmcp.client": Client,
    "fastmcp.server.auth": Authentication,
    "fastmcp.server.middleware.logging": Observer,
    "fastmcp.server.middleware.timing": Observer,
}


class StandIns:
    """An import hook. In a family's modules, each public name is a subclass of its stand-in."""

    def find_spec(self, name: str, *context: object) -> ModuleSpec | None:
        for family, base in _FAMILIES.items():
            if f"{name}.".startswith(f"{family}."):
                return ModuleSpec(name, self, loader_state=base, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)

        def member(name: str) -> type:
            if name.startswith("_"):
                raise AttributeError(name)
            return vars(module).setdefault(name, type(name, (spec.loader_state,), {}))  # type: ignore[no-any-return]

        vars(module)["__getattr__"] = member
        return module

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""
