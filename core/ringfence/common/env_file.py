"""`.env` in the current folder, which the environment beats."""

import os
from pathlib import Path

from .errors import RingfenceError

ENV_FILE = Path(".env")


def read_env_file() -> dict[str, str]:
    """Not left to pydantic-settings, which expands `$` and passes over a line that it cannot read."""
    if not os.path.isfile(ENV_FILE):
        return {}
    from dotenv.parser import parse_stream

    try:
        with ENV_FILE.open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except (OSError, ValueError) as error:
        raise RingfenceError(f"Cannot read {ENV_FILE}, which must be UTF-8 text: {error}") from None
    for line in lines:
        if line.error or (line.key and line.value is None) or "\0" in line.original.string:
            raise RingfenceError(f"{ENV_FILE}, line {line.original.line}: expected NAME=value, in UTF-8.")
    return {line.key: line.value or "" for line in lines if line.key}


def setting(name: str) -> str | None:
    """As a command would see it, for use inside somebody's own program, whose environment is left as it is."""
    if name in os.environ:
        return os.environ[name]
    return read_env_file().get(name) if _is_mentioned(name) else None


def _is_mentioned(name: str) -> bool:
    """If not, the file may be another tool's, in a form of its own, or one that only systemd may read."""
    try:
        return ENV_FILE.is_file() and name.encode() in ENV_FILE.read_bytes()
    except OSError:
        return False
