"""What processors return. Anything else counts as a failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .messages import ChatMessage, dump_message, parse_message, shape_of

Metadata = dict[str, Any]


@dataclass(frozen=True)
class Proceed:
    """Go on to the next preprocessor, with `modified_message` in place of the messages if it is given."""

    modified_message: Sequence[ChatMessage] | None = None
    metadata: Metadata | None = None
    action: Literal["proceed"] = field(default="proceed", init=False)


@dataclass(frozen=True)
class Block:
    """Stop the chain and reply with `response`. The model is not asked."""

    response: str
    metadata: Metadata | None = None
    action: Literal["block"] = field(default="block", init=False)


@dataclass(frozen=True)
class Rewrite:
    """A postprocessor's text. An empty one means no change."""

    modified_response: str
    wait: bool = False  # for one that works piece by piece: the piece may end in the middle of what it looks for


PreProcessorResult = Proceed | Block | Mapping[str, Any]
PostProcessorResult = Rewrite | Mapping[str, Any]


def parse_verdict(value: object) -> Proceed | Block:
    # Unknown keys are refused: ignoring a misspelt "modifiedMessage" would let the original through.
    given: dict[str, Any] = dict(value) if isinstance(value, Mapping) else {}
    if given.get("action") == "proceed" and given.keys() <= {"action", "modifiedMessage", "metadata"}:
        value = Proceed(given.get("modifiedMessage"), given.get("metadata"))
    elif given.get("action") == "block" and given.keys() - {"metadata"} == {"action", "response"}:
        value = Block(given["response"], given.get("metadata"))
    match value:
        case Proceed(None, None | dict()) | Block(str(), None | dict()):
            return value
        case Proceed(list() | tuple() as messages, None | dict() as metadata):
            return Proceed([parse_message(message) for message in messages], metadata)
    raise TypeError(
        "a preprocessor must return Proceed([messages], {metadata}), Block('response', {metadata}), or their "
        f"dictionary forms with the action 'proceed' or 'block'; got {shape_of(value)}"
    )


def dump_verdict(verdict: Proceed | Block) -> dict[str, Any]:
    common = {"action": verdict.action, "metadata": verdict.metadata}
    if isinstance(verdict, Block):
        return common | {"response": verdict.response}
    if verdict.modified_message is None:
        return common
    return common | {"modifiedMessage": [dump_message(message) for message in verdict.modified_message]}


def parse_rewrite(value: object) -> str:
    match value:
        case Rewrite(str(text)) | {"modifiedResponse": str(text)}:
            return text
    raise TypeError(f"a postprocessor must return Rewrite(text) or {{'modifiedResponse': text}}; got {shape_of(value)}")
