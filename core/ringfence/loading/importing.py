"""Importing an agent by name, in the server and in its workers alike."""

import importlib
import importlib.util
import sys
import traceback
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType, UnionType
from typing import Any

from ..api.agent import AgentConfig
from ..common.errors import RingfenceError
from .reference import existing_file, names_file, search_first, split_reference

MAIN_MODULES = ("__main__", "__mp_main__")  # the second in a process that multiprocessing has spawned
_importing = ContextVar("importing", default=False)


class _StopImport(BaseException):
    def __init__(self) -> None:
        self.modules = dict(sys.modules)  # Python forgets those whose import this cuts short


def is_importing() -> bool:
    """Whether this code runs because Ringfence is importing a user's module."""
    return _importing.get()


def stop_if_importing() -> None:
    """End the import here, since the rest of the module is what a script does once its server has stopped."""
    if is_importing():
        raise _StopImport


def reference_to(agent: AgentConfig) -> str | None:
    """Where an agent is a top-level variable. Modules finish importing in order, so its own comes first."""
    modules = sorted(sys.modules.items(), key=lambda item: item[0] in MAIN_MODULES)
    for name, module in modules:
        for variable, value in list(getattr(module, "__dict__", {}).items()):
            if value is agent and (file := getattr(module, "__file__", None)) and Path(file).is_file():
                if name in MAIN_MODULES and "." in getattr(module.__spec__, "name", ""):  # python -m package.app
                    name = getattr(module.__spec__, "name", "")
                return f"{file if name.startswith(('ringfence_app_', *MAIN_MODULES)) else name}:{variable}"
    return None


def load_agent(reference: str, root: Path | None = None) -> AgentConfig:
    """Import `app.py:agent` or `package.module:agent`. The name may be left out if it is `agent`."""
    agent: AgentConfig = load_object(reference, AgentConfig, "Agent", root)
    return agent


def load_object(reference: str, kind: type | UnionType, noun: str, root: Path | None = None) -> Any:
    source, name = split_reference(reference)
    file = existing_file(root / source if root else source) if names_file(source) else None
    importing = _importing.set(True)
    try:
        module = _import_file(file) if file else _import_module(source, root or Path.cwd())
    except _StopImport as stop:
        sys.modules.update(stop.modules)
        if not (module := stop.modules.get(_module_name(file) if file else source)):  # type: ignore[assignment]
            raise RingfenceError(f"Cannot import {source}: its package calls serve() when it is imported.") from None
    except (Exception, SystemExit) as error:
        raise RingfenceError(f"Cannot import {source}:\n{_users_part_of(error)}") from None
    finally:
        _importing.reset(importing)
    found = {
        key: value for key, value in vars(module).items() if isinstance(value, kind) and not isinstance(value, type)
    }
    if name not in found:
        problem = f"{source} has no {noun} named {name!r}. It has: {', '.join(found) or 'none'}."
        is_script = file and "__main__" in file.read_text(errors="replace")
        raise RingfenceError(problem + ' What is under `if __name__ == "__main__":` is not imported.' * bool(is_script))
    return found[name]


def forget_file(reference: str) -> None:
    """Has the next load run the file again, as a new worker would."""
    if names_file(source := split_reference(reference)[0]):
        sys.modules.pop(_module_name(Path(source).resolve()), None)


def _module_name(path: Path) -> str:
    """The prefix keeps a file such as "test.py" from replacing a library's module."""
    return f"ringfence_app_{path.stem}"


def _import_file(path: Path) -> ModuleType:
    search_first(path.parent)
    name = _module_name(path)
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _import_module(name: str, root: Path) -> ModuleType:
    search_first(root)
    return importlib.import_module(name)


def _users_part_of(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    return "".join(report.format()).rstrip()
