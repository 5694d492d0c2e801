"""Says where in a script something failed, and why."""

import sys
import traceback

from .system.refusals import Refused

SCRIPT_FOLDER = "/app"
DEPENDENCIES = f"{SCRIPT_FOLDER}/site-packages"


def _location(error: BaseException) -> str | None:
    """The innermost line of the script's own files that led to `error`."""
    places = [(it.f_code.co_filename, line) for it, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 1))
    for file, line in reversed(places):
        if file.startswith(f"{SCRIPT_FOLDER}/") and not file.startswith(DEPENDENCIES):
            return f"{file.removeprefix(f'{SCRIPT_FOLDER}/')}:{line}"
    return None


def _import_remedy(module: str) -> str:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return "This part of the standard library does not exist in WebAssembly."
    if package in ("mcp", "fastmcp", "uvicorn"):
        return f"toolcell does not provide this part of {package}."
    return (
        "If it is a pure-Python package, name it in the script's PEP 723 metadata or in a "
        "requirements.txt beside it, and run `toolcell build`. If it is a file of your own, put "
        "both in a folder, with the script as server.py. Packages with native code cannot run."
    )


def _reason(error: BaseException) -> str:
    match error:
        case Refused():
            return str(error)
        case SystemExit():
            return f"the script exited ({error.code!r}) instead of serving"
        case SyntaxError():
            return f"{type(error).__name__}: {error.msg}"
        case ImportError(name=str(module)) if type(error) is ModuleNotFoundError or (
            module.partition(".")[0] in ("mcp", "fastmcp")
        ):
            return f"{type(error).__name__}: {error}. {_import_remedy(module)}"
        case OSError(filename=str()) if isinstance(error, (FileNotFoundError, PermissionError)):
            return (
                f"{type(error).__name__}: {error}. A plugin sees only its own files, read-only, "
                "and the folders that it is granted; `data = true` gives it one to write to."
            )
    return f"{type(error).__name__}: {error}"


def explain(error: BaseException, otherwise: str | None = None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    place = _location(error) or otherwise
    return f"{place}: {_reason(error)}" if place else _reason(error)


def sandbox_cause(error: BaseException) -> str | None:
    """Explains `error` if the sandbox caused it. Even SDKs that hide errors show this."""
    cause: BaseException | None = error
    seen = set()
    while cause is not None and id(cause) not in seen:
        if isinstance(cause, Refused) or (cause is error and type(error) is ModuleNotFoundError):
            place = _location(cause) or _location(error)
            return f"{place}: {_reason(cause)}" if place else _reason(cause)
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__
    return None


def log(error: BaseException) -> None:
    """Writes the script's part of a traceback to stderr, which the host logs."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(SCRIPT_FOLDER):
        frames = frames.tb_next
    # Without source lines: finding them costs many times what the call did.
    lines = [f'  File "{it.f_code.co_filename}", line {n}\n' for it, n in traceback.walk_tb(frames)]
    sys.stderr.write(f"Traceback:\n{''.join(lines)}{type(error).__name__}: {error}\n")
