"""What the ready-made processors' arguments have in common."""

from collections.abc import Iterable
from typing import Any


def with_defaults(options: dict[str, Any], name: str, description: str, priority: int) -> dict[str, Any]:
    return {"name": name, "description": description, "priority": priority, "required": True} | options


def as_list(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"`{name}` takes a list of strings, not one string.")
    return list(values)
