"""Values that mean on or off. Given where a path is wanted, one of them must not become a file's name."""

from pathlib import Path

from .errors import RingfenceError

ON = "1 true t yes y on enable enabled".split()
OFF = "0 false f no n off disable disabled none null nil".split()


def as_switch(text: str) -> bool | None:
    """None if it is no such word."""
    word = text.strip(" \t\r\n'\"").lower()
    return word in ON if word in ON + OFF else None


def as_path(setting: str, text: str) -> Path:
    if as_switch(text) is not None or text.strip() in ("", ":memory:"):
        raise RingfenceError(f"{setting} cannot be {text!r}: it takes a path. For one of that name, write ./{text}")
    return Path(text).expanduser()
