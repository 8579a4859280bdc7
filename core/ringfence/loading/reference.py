"""Where `app.py:agent` or `package.module:agent` is, found without importing it."""

import importlib
import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..common.errors import RingfenceError


@dataclass(frozen=True)
class Reference:
    file: Path
    root: Path  # the folder from which it is imported
    module: str
    from_root: str  # the reference, as it reads in that folder

    @classmethod
    def parse(cls, reference: str) -> Self:
        source, name = split_reference(reference)
        if names_file(source):
            file = existing_file(source)
            return cls(file, file.parent, file.stem, f"{file.name}:{name}")
        search_first(Path.cwd())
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


def split_reference(reference: str) -> tuple[str, str]:
    source, _, name = reference.rpartition(":")
    return (source, name) if source else (reference, "agent")


def names_file(source: str) -> bool:
    return source.endswith(".py") or "/" in source


def existing_file(source: str | Path) -> Path:
    if not Path(source).is_file():
        nearby = ", ".join(sorted(path.name for path in Path(source).parent.glob("*.py"))[:20]) or "none"
        raise RingfenceError(f"There is no file {source}. Python files in that folder: {nearby}.")
    return Path(source).resolve()


def search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
