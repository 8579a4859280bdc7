"""What the ready-made processors have in common."""

from collections.abc import Iterable
from typing import Any

from ..api.call import Call, Input, current_call
from ..api.phrases import built_in
from ..common.errors import RingfenceError


def with_defaults(options: dict[str, Any], name: str, description: str, priority: int) -> dict[str, Any]:
    return {"name": name, "description": description, "priority": priority, "required": True} | options


def call_if_any() -> Call | None:
    try:
        return current_call()
    except RingfenceError:  # the handler was called directly, by a unit test
        return None


def current_input() -> Input:
    call = call_if_any()
    return (call and call.input) or Input()


def own_or_built_in(own: str | None, name: str) -> str:
    """A phrase, in the language of the present turn."""
    call = call_if_any()
    return built_in(name, call.language if call else "en") if own is None else own


def as_list(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"`{name}` takes a list of strings, not one string.")
    return list(values)
