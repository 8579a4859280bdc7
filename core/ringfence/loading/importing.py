"""Finding an agent by name, in the server and in its workers alike."""

import importlib
import importlib.util
import os
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from ..api.agent import Agent
from ..common.errors import RingfenceError


@dataclass(frozen=True)
class Reference:
    """Where `app.py:agent` or `package.module:agent` is, found without importing it."""

    file: Path
    root: Path  # the folder from which it is imported
    module: str
    from_root: str  # the reference, as it reads in that folder

    @classmethod
    def parse(cls, reference: str) -> Self:
        source, name = _split(reference)
        if _is_file(source):
            file = _existing(source)
            return cls(file, file.parent, file.stem, f"{file.name}:{name}")
        _search_first(Path.cwd())
        top, *rest = source.split(".")
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
        for place in (spec.submodule_search_locations or [str(spec.origin)]) if spec else ():
            path = Path(place).parent.joinpath(top, *rest)
            for file in (path / "__init__.py", path.with_suffix(".py")):
                if file.is_file():
                    return cls(file, Path(place).parent, source, f"{source}:{name}")
        raise RingfenceError(f"Cannot import {source}: there is no such module. Name a file as app.py:agent.")

    @property
    def is_installed(self) -> bool:
        return is_library(self.file)


def is_library(path: Path) -> bool:
    """Installed, as opposed to part of the user's project."""
    own = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(Path(__file__).parents[1])
    voice = getattr(sys.modules.get("ringfence_voice"), "__path__", [])
    return bool(own) or any(map(path.is_relative_to, [*voice, Path(os.__file__).parent, Path(sys.prefix) / "bin"]))


def reference_to(agent: Agent) -> str | None:
    """Where an agent is a top-level variable. Modules finish importing in order, so its own comes first."""
    modules = sorted(sys.modules.items(), key=lambda item: item[0] == "__main__")
    for name, module in modules:
        for variable, value in list(getattr(module, "__dict__", {}).items()):
            if value is agent and (file := getattr(module, "__file__", None)) and Path(file).is_file():
                return f"{file if name.startswith(('ringfence_app_', '__main__')) else name}:{variable}"
    return None


def load_agent(reference: str, root: Path | None = None) -> Agent:
    """Import `app.py:agent` or `package.module:agent`. The name may be left out if it is `agent`."""
    agent: Agent = load_object(reference, Agent, root)
    return agent


def load_object(reference: str, kind: type, root: Path | None = None) -> Any:
    source, name = _split(reference)
    file = _existing(root / source if root else source) if _is_file(source) else None
    try:
        module = _import_file(file) if file else _import_module(source, root or Path.cwd())
    except (Exception, SystemExit) as error:
        raise RingfenceError(f"Cannot import {source}:\n{_users_part_of(error)}") from None
    found = {
        key: value for key, value in vars(module).items() if isinstance(value, kind) and not isinstance(value, type)
    }
    if name not in found:
        raise RingfenceError(f"{source} has no {kind.__name__} named {name!r}. It has: {', '.join(found) or 'none'}.")
    return found[name]


def _split(reference: str) -> tuple[str, str]:
    source, _, name = reference.rpartition(":")
    return (source, name) if source else (reference, "agent")


def _is_file(source: str) -> bool:
    return source.endswith(".py") or "/" in source


def _existing(source: str | Path) -> Path:
    if not Path(source).is_file():
        nearby = ", ".join(sorted(path.name for path in Path(source).parent.glob("*.py"))[:20]) or "none"
        raise RingfenceError(f"There is no file {source}. Python files in that folder: {nearby}.")
    return Path(source).resolve()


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


def _import_module(name: str, root: Path) -> ModuleType:
    _search_first(root)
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
