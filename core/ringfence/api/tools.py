"""Typed Python functions that the model may call."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from uuid import uuid4

from .processors import check_seconds


@dataclass(frozen=True)
class ToolCall:
    """A model yields this to have a tool run. `arguments` is a JSON object, as text."""

    name: str
    arguments: str = "{}"
    id: str = field(default_factory=lambda: uuid4().hex[:9])  # the only length that Mistral takes
    _: KW_ONLY
    # Such as a thought signature. The model that made the call gets them back, in the call and in its message.
    call_fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    message_fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass
class Tool:
    """The function's name, docstring and annotations are what the model is told."""

    function: Callable[..., Any]
    _: KW_ONLY
    timeout: float = 10.0

    def __post_init__(self) -> None:
        from pydantic import ConfigDict, Field, create_model  # slow to import, and only tools need it

        check_seconds("timeout", self.timeout)
        self.name = self.function.__name__
        fields: dict[str, Any] = {}
        for index, parameter in enumerate(inspect.signature(self.function, eval_str=True).parameters.values()):
            by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if parameter.annotation is parameter.empty or not by_name:
                raise TypeError(f"Tool {self.name!r}: `{parameter.name}` must be a named parameter with a type.")
            default = ... if parameter.default is parameter.empty else parameter.default
            # Aliases leave names such as "schema" and "copy" free for parameters.
            fields[f"field_{index}"] = (parameter.annotation, Field(default, alias=parameter.name))
        self._arguments = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        described = {"name": self.name, "description": inspect.getdoc(self.function) or ""}
        parameters = self._arguments.model_json_schema()
        self.schema = {"type": "function", "function": described | {"parameters": parameters}}
        self.defaults = {name: each["default"] for name, each in parameters["properties"].items() if "default" in each}

    def run(self, arguments: str) -> Any:
        """Call the function, or tell the model what is wrong with its arguments so that it can try again."""
        from pydantic import ValidationError

        try:
            checked = self._arguments.model_validate_json(arguments or "{}")
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            return {"error": "Invalid arguments. " + "; ".join(problems)}
        return self.function(**{str(self._arguments.model_fields[key].alias): value for key, value in checked})
