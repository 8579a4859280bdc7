"""Finding an agent by name, in the server and in its workers alike."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from .agent import Agent
from .errors import RingfenceError


def load_agent(reference: str) -> Agent:
    """Import `app.py:agent` or `package.module:agent`. The name may be left out if it is `agent`."""
    agent: Agent = load_object(reference if ":" in reference else f"{reference}:agent", Agent)
    return agent


def load_object(reference: str, kind: type) -> Any:
    source, name = reference.rsplit(":", 1)
    is_file = source.endswith(".py") or "/" in source
    if is_file and not Path(source).is_file():
        nearby = ", ".join(sorted(path.name for path in Path(source).parent.glob("*.py"))[:20]) or "none"
        raise RingfenceError(f"There is no file {source}. Python files in that folder: {nearby}.")
    try:
        module = _import_file(Path(source).resolve()) if is_file else _import_module(source)
    except (Exception, SystemExit) as error:
        raise RingfenceError(f"Cannot import {source}:\n{_users_part_of(error)}") from None
    found = {
        key: value for key, value in vars(module).items() if isinstance(value, kind) and not isinstance(value, type)
    }
    if name not in found:
        raise RingfenceError(f"{source} has no {kind.__name__} named {name!r}. It has: {', '.join(found) or 'none'}.")
    return found[name]


def _import_file(path: Path) -> ModuleType:
    _search_first(path.parent)
    # The prefix keeps a file such as "test.py" from replacing a library's module.
    name = f"ringfence_app_{path.stem}"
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


def _import_module(name: str) -> ModuleType:
    _search_first(Path.cwd())
    return importlib.import_module(name)


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _users_part_of(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    return "".join(report.format()).rstrip()
