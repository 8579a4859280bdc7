"""What an end user can send in a turn."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

_MEDIA_TYPE = r"[\w.+-]{1,60}/[\w.+-]{1,100}(?: ?; ?[\w-]{1,30}=[\w.,\"+-]{1,60}){0,3}"
_URL = r"[a-zA-Z][a-zA-Z0-9+.-]{0,20}://[^\s\x00-\x1f]{1,8000}"
_BASE64 = rf"(?:data:{_MEDIA_TYPE};base64,)?[\w+/\r\n-]+={{0,2}}[\r\n]*"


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
            return ImageMessage(*_attachment(image, media_type))
        case {"type": "file", "data": str(data), "mediaType": str(media_type)}:
            return FileMessage(*_attachment(data, media_type))
    raise TypeError(f"expected a text, image or file message, got {shape_of(value)}")


def _attachment(content: str, media_type: str) -> tuple[str, str]:
    """Anything else would be text that reaches the model past guards that read only text."""
    if not re.fullmatch(_MEDIA_TYPE, media_type, re.ASCII):
        raise ValueError("an image's or a file's mediaType must be a MIME type, such as image/png")
    if not (re.fullmatch(_URL, content) or re.fullmatch(_BASE64, content, re.ASCII)):
        raise ValueError("an image or a file must be a URL or base64")
    return content, media_type


def url_of(message: ImageMessage | FileMessage) -> str:
    content = message.image if message.type == "image" else message.data
    return content if ":" in content[:25] else f"data:{message.media_type};base64,{content}"


def as_read_by_model(message: ChatMessage) -> ChatMessage:
    """The API takes no file by URL, so the model is told of it in text, which guards must be able to check."""
    if message.type == "file" and not (url := url_of(message)).startswith("data:"):
        return TextMessage(f"[{message.media_type} file at {url}]")
    return message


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
