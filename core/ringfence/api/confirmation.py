"""The question that is asked before a tool runs, with its arguments filled in."""

import re
import string
from collections.abc import Collection, Mapping
from enum import Enum
from typing import Any, TypedDict


class Question(TypedDict):
    text: str
    values: list[str]  # as they are in the text


def check_question(tool: str, template: str | None, parameters: Collection[str]) -> None:
    if template is None:
        return
    if not template.strip():
        raise TypeError(f"Tool {tool!r}: `confirm` takes a question, such as 'Book {{day}}?'.")
    try:
        fields = [field for _, field, _, _ in string.Formatter().parse(template) if field is not None]
    except ValueError as error:
        raise ValueError(f"Tool {tool!r}: `confirm` is not a format string: {error}.") from None
    for field in fields:
        if re.split(r"[.\[]", field)[0] not in parameters:
            raise ValueError(f"Tool {tool!r}: `confirm` has {{{field}}}, but its parameters are {list(parameters)}.")


def fill_question(template: str, arguments: Mapping[str, Any]) -> Question:
    formatter = _Formatter()
    return {"text": " ".join(formatter.vformat(template, (), arguments).split()), "values": formatter.values}


class _Formatter(string.Formatter):
    def __init__(self) -> None:
        self.values: list[str] = []

    def format_field(self, value: Any, format_spec: str) -> str:
        self.values.append(format(value, format_spec) if format_spec and value is not None else _plainly(value))
        return self.values[-1]


def _plainly(value: Any) -> str:
    """As a person would write it, and not as Python would."""
    match value:
        case None:
            return ""
        case Enum():
            return _plainly(value.value)
        case float() if value.is_integer():
            return str(int(value))
        case list() | tuple() | set() | frozenset():
            return ", ".join(map(_plainly, value))
        case dict():
            return ", ".join(f"{key} {_plainly(each)}" for key, each in value.items())
    return str(value)
