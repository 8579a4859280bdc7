"""`ringfence init`: a small agent, its test and its settings. No file is ever overwritten."""

import argparse
import os
import shlex
from importlib.util import find_spec
from pathlib import Path

from ringfence import RingfenceError

TEMPLATES = Path(__file__).parents[1] / "demo/starter"
CODE = ("app.py", "test_app.py")  # each is of no use without the other
IF_KEPT = {
    ".env": "Add RINGFENCE_AGENT=app.py:agent to it, unless it has that.",
    ".gitignore": "See that it lists .env and .ringfence/.",
}


async def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    if taken := [str(folder / name) for name in CODE if os.path.lexists(folder / name)]:
        raise RingfenceError(f"Nothing was written, since there is already {' and '.join(taken)}. Name another folder.")
    lines = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (*CODE, *IF_KEPT):
            if name in IF_KEPT and os.path.lexists(folder / name):
                lines.append(f"Kept your {folder / name}. {IF_KEPT[name]}")
            else:
                _create(folder / name)
                lines.append(f"Wrote {folder / name}")
    except OSError as error:
        raise RingfenceError(f"Cannot write in {folder}: {error.strerror}.") from None
    steps = [f"cd {shlex.quote(str(folder))}"] * (not folder.samefile("."))
    steps += ["pip install pytest"] * (find_spec("pytest") is None) + ["pytest", "ringfence serve"]
    print(*lines, "", "Next:", *(f"  {step}" for step in steps), sep="\n", file=args.output)
    return 0


def _create(path: Path) -> None:
    mode = 0o600 if path.name == ".env" else 0o666  # it will hold keys
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write((TEMPLATES / f"{path.name.lstrip('.')}.template").read_bytes())
