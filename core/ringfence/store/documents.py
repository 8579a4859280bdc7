"""The JSON object in a user's record or an entry: its limits, and how it is changed."""

import json
from collections.abc import Sequence
from typing import Any

from ..common.errors import StoreConflict

Document = dict[str, Any]
MAX_BYTES = 256 << 10
MAX_DEPTH = 32


def checked(document: object) -> Document:
    if not isinstance(document, dict):
        raise ValueError(f"data must be a dictionary, not a {type(document).__name__}")
    if len(json.dumps(document)) > MAX_BYTES:
        raise ValueError(f"data may take at most {MAX_BYTES >> 10} KB as JSON")
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [value for values in members for value in values if isinstance(value, dict | list)]):
            return document
    raise ValueError(f"data may be nested at most {MAX_DEPTH} deep")


def changed(
    document: Document,
    put: Document | None = None,
    unset: Sequence[str] = (),
    add: dict[str, float] | None = None,
    read: Document | None = None,
) -> Document:
    """`read` is what the writer last saw: if given, a key that has changed since is not overwritten."""
    put = checked(put or {})
    if read is not None:
        for key in (*put, *unset):
            if document.get(key) != read.get(key):
                raise StoreConflict(f"{key!r} was changed elsewhere after it was read. Use update() or increment().")
    document = {key: value for key, value in (document | put).items() if key not in unset}
    for key, amount in (add or {}).items():
        if not all(type(each) in (int, float) for each in (document.get(key, 0), amount)):
            raise ValueError(f"increment() needs numbers, both in {key!r} and as the amount")
        document[key] = document.get(key, 0) + amount
    return checked(document)
