"""Typed Python functions that the model may call."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from .arguments import checked
from .confirmation import check_question, fill_question
from .processors import check_seconds

TOOL_TIMEOUT_S = 10.0


@dataclass(frozen=True)
class ToolCall:
    """A model yields this to have a tool run. `arguments` is a JSON object, as text or as a dictionary."""

    name: str
    arguments: str = "{}"
    id: str = field(default_factory=lambda: uuid4().hex[:9])  # the only length that Mistral takes
    _: KW_ONLY
    # Such as a thought signature. The model that made the call gets them back, in the call and in its message.
    call_fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    message_fields: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        given: object = self.arguments
        if isinstance(given, Mapping):
            object.__setattr__(self, "arguments", json.dumps(dict(given)))
        elif not isinstance(given, str):
            raise TypeError(f"`arguments` must be a dictionary, or JSON as a string, not a {type(given).__name__}.")
        if not isinstance(self.name, str):
            raise TypeError(f"`name` must be the tool's name, as a string, not a {type(self.name).__name__}.")

    if TYPE_CHECKING:  # it takes more than it keeps

        def __init__(
            self,
            name: str,
            arguments: str | Mapping[str, Any] = ...,
            id: str = ...,
            *,
            call_fields: Mapping[str, Any] = ...,
            message_fields: Mapping[str, Any] = ...,
        ) -> None: ...


class BaseTool:
    """What the server knows of a tool, wherever it is from."""

    name: str
    timeout: float
    confirm: str | None
    listed: dict[str, Any] | None = None  # how a worker finds one that is not in the agent's code

    def describe(self, description: str, parameters: dict[str, Any]) -> None:
        function = {"name": self.name, "description": description, "parameters": parameters}
        self.schema, self.defaults = {"type": "function", "function": function}, defaults_in(parameters)


@checked
@dataclass
class Tool(BaseTool):
    """The function's name, docstring and annotations are what the model is told."""

    function: Callable[..., Any]
    _: KW_ONLY
    timeout: float = TOOL_TIMEOUT_S
    confirm: str | None = None  # a question such as "Book {day}?", to which the user must first say yes

    def __post_init__(self) -> None:
        from pydantic import ConfigDict, Field, create_model  # slow to import, and only tools need it

        check_seconds("timeout", self.timeout)
        self.name = getattr(self.function, "__name__", "")
        if not self.name:
            raise TypeError("A Tool's `function`, and each of an agent's `tools`, needs a name: define it with `def`.")
        fields: dict[str, Any] = {}
        for index, parameter in enumerate(inspect.signature(self.function, eval_str=True).parameters.values()):
            by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if parameter.annotation is parameter.empty or not by_name:
                raise TypeError(f"Tool {self.name!r}: `{parameter.name}` must be a named parameter with a type.")
            default = ... if parameter.default is parameter.empty else parameter.default
            # Aliases leave names such as "schema" and "copy" free for parameters.
            fields[f"field_{index}"] = (parameter.annotation, Field(default, alias=parameter.name))
        self._arguments = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        self.describe(inspect.getdoc(self.function) or "", self._arguments.model_json_schema())
        check_question(self.name, self.confirm, list(inspect.signature(self.function).parameters))

    def run(self, arguments: str) -> Any:
        return self._with_arguments(arguments, lambda values: self.function(**values))

    def question(self, arguments: str) -> Any:
        return self._with_arguments(arguments, lambda values: fill_question(str(self.confirm), values))

    def _with_arguments(self, arguments: str, use: Callable[[dict[str, Any]], Any]) -> Any:
        from pydantic import ValidationError

        try:
            checked = self._arguments.model_validate_json(arguments or "{}")
        except ValidationError as error:
            return invalid_arguments(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        return use({str(self._arguments.model_fields[key].alias): value for key, value in checked})


def invalid_arguments(problems: Iterable[str]) -> dict[str, str]:
    """Tells the model what is wrong, so that it can try again."""
    return {"error": "Invalid arguments. " + "; ".join(problems)}


def defaults_in(parameters: dict[str, Any]) -> dict[str, Any]:
    described = parameters["properties"].items()
    return {name: each["default"] for name, each in described if isinstance(each, dict) and "default" in each}
