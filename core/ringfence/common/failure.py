"""Saying why user code failed. An error's message may quote a caller in any encoding, so it is left out."""

import logging
import os
import traceback
from collections.abc import Callable, Iterator

from .switches import as_switch

SHOW_MESSAGES = "RINGFENCE_LOG_ERROR_MESSAGES"  # a variable, so that workers inherit it
MAX_FRAMES = 40
MAX_LINKED_ERRORS = 8
MAX_MESSAGE_CHARS = 4000
Frames = list[traceback.FrameSummary]


class Failure(Exception):
    """User code gave no usable result. The reason is in our own words, and `trace` says where the code was."""

    def __init__(self, reason: str, trace: str = "") -> None:
        super().__init__(reason)
        self.trace = trace

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"it raised {type(error).__name__}", trace_of(error))

    def describe(self) -> str:
        return f"{self}\n{self.trace}".rstrip()


def shows_messages() -> bool:
    return bool(as_switch(os.environ.get(SHOW_MESSAGES, "")))


def trace_of(error: BaseException, shown: Callable[[Frames], Frames] = list, private: bool = False) -> str:
    """The type and frames of the error and its causes. Messages only on request, and never if it is `private`."""
    with_messages, parts = shows_messages() and not private, []
    for _, each in zip(range(MAX_LINKED_ERRORS), _linked(error), strict=False):
        frames = shown(traceback.extract_tb(each.__traceback__, -MAX_FRAMES))
        ending = "".join(traceback.format_exception_only(each)) if with_messages else type(each).__qualname__
        parts.append(f"{format_frames(frames)}{ending[:MAX_MESSAGE_CHARS].rstrip()}")
    return "\n\nThat led to:\n\n".join(reversed(parts))


def format_frames(frames: Frames) -> str:
    return "Traceback (most recent call last):\n" + "".join(traceback.format_list(frames)) if frames else ""


def _linked(error: BaseException) -> Iterator[BaseException]:
    link: BaseException | None = error
    while link is not None:
        yield link
        for member in link.exceptions if isinstance(link, BaseExceptionGroup) else ():
            yield from _linked(member)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)


def without_error_messages(record: logging.LogRecord) -> bool:
    """A logging filter, for errors that are logged with their traceback."""
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_info, record.exc_text = None, trace_of(error)
        if record.name == "asyncio":  # its later lines describe the task, with the error's message
            record.msg, record.args = record.getMessage().partition("\n")[0].partition("(")[0], None
    return True


logging.getLogger("ringfence").addFilter(without_error_messages)
