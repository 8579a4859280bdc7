"""What an end user can send in a turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class TextMessage:
    text: str
    type: Literal["text"] = field(default="text", kw_only=True)


@dataclass(frozen=True)
class ImageMessage:
    image: str  # a URL, or base64
    media_type: str
    type: Literal["image"] = field(default="image", kw_only=True)


@dataclass(frozen=True)
class FileMessage:
    data: str  # a URL, or base64
    media_type: str
    type: Literal["file"] = field(default="file", kw_only=True)


ChatMessage = TextMessage | ImageMessage | FileMessage


def parse_message(value: object) -> ChatMessage:
    """Check a message object, or build one from its dictionary form."""
    match dump_message(value) if isinstance(value, ChatMessage) else value:
        case {"type": "text", "text": str(text)}:
            return TextMessage(text)
        case {"type": "image", "image": str(image), "mediaType": str(media_type)}:
            return ImageMessage(image, media_type)
        case {"type": "file", "data": str(data), "mediaType": str(media_type)}:
            return FileMessage(data, media_type)
    raise TypeError(f"expected a text, image or file message, got {shape_of(value)}")


def dump_message(message: ChatMessage) -> dict[str, Any]:
    return {"mediaType" if key == "media_type" else key: value for key, value in vars(message).items()}


def text_of(messages: Iterable[ChatMessage]) -> str:
    """The text messages, one to a line."""
    return "\n".join(message.text for message in messages if message.type == "text")


def shape_of(value: object) -> str:
    """Describe a wrong value without its content, which may be a caller's words."""
    if isinstance(value, Mapping):
        return f"a dictionary with the keys {list(value)}"
    return "None" if value is None else f"a value of type {type(value).__name__}"
