"""An agent's code, frozen: its file, and every local module that it imports."""

import ast
import hashlib
import io
import json
import sys
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import RingfenceError
from ..loading.reference import Reference, is_library

MAX_BYTES = 32 << 20
SEARCH_PATH = ".search-path.json"


@dataclass(frozen=True)
class Snapshot:
    reference: str  # to the agent, from the top of the archive
    archive: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.reference.encode() + self.archive).hexdigest()

    @property
    def files(self) -> list[str]:
        return [name for name in zipfile.ZipFile(io.BytesIO(self.archive)).namelist() if name != SEARCH_PATH]

    def unpack(self, folder: Path) -> list[Path]:
        """Returns the folders that imports should search."""
        zipfile.ZipFile(io.BytesIO(self.archive)).extractall(folder)
        return [folder / each for each in json.loads((folder / SEARCH_PATH).read_bytes())]


def take_snapshot(reference: str, include: Iterable[Path] = ()) -> Snapshot:
    """Call this once the agent has been imported, so that imports by a computed name are seen too."""
    agent = Reference.parse(reference)
    root = agent.root

    def is_local(path: Path) -> bool:
        if agent.is_installed:
            return path.is_relative_to(root / agent.file.relative_to(root).parts[0])
        return path.is_relative_to(root) and not is_library(path)

    folders = list(dict.fromkeys([root, *filter(is_local, (Path(each).absolute() for each in sys.path))]))
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    pending = [agent.file, *filter(is_local, (Path(file) for file in loaded if file))]
    files: set[Path] = set()
    while pending:
        if (file := pending.pop()) not in files and file.is_file():
            files.add(file)
            pending += filter(is_local, _imported_by(file, folders))
    for path in include:
        if not (path.exists() and (path := path.parent.resolve() / path.name).is_relative_to(root)):
            raise RingfenceError(f"--include takes a file or folder inside {root}, which {path} is not.")
        found = [path, *path.rglob("*")]
        files |= {each for each in found if each.is_file() and not {".ringfence", "__pycache__"} & set(each.parts)}
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise RingfenceError(f"A version may hold {MAX_BYTES >> 20} MB. Keep larger files outside it.")
    contents = {str(file.relative_to(root)): file.read_bytes() for file in sorted(files)}
    contents[SEARCH_PATH] = json.dumps([str(folder.relative_to(root)) for folder in folders]).encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated: same code, same digest
    return Snapshot(agent.from_root, buffer.getvalue())


def _imported_by(file: Path, folders: list[Path]) -> Iterator[Path]:
    """Files that an import could mean, wherever it stands: one inside a function has not run yet."""
    if file.suffix != ".py":
        return
    try:
        tree = ast.parse(file.read_bytes(), file)
    except (SyntaxError, ValueError) as error:
        raise RingfenceError(f"{file} is not valid Python: {error}") from None
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                modules, bases = [each.name for each in names], folders
            case ast.ImportFrom(module, names, level):
                modules = [f"{module or ''}.{each.name}" for each in names]
                bases = list(file.parents)[level - 1 : level] if level else folders
            case ast.Call(ast.Attribute(attr="import_module") | ast.Name("import_module"), [ast.Constant(str(name))]):
                modules, bases = [name], folders
            case _:
                continue
        for base in bases:
            for dotted in modules:
                path = base
                for part in filter(None, dotted.split(".")):
                    path /= part
                    yield from (path.with_name(f"{part}.py"), path / "__init__.py")
