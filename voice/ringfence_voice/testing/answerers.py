"""What picks up when an agent calls out in a test. The voices are synthesized."""

from os import PathLike
from pathlib import Path

from ..audio.pcm import size_of
from ..audio.tones import tone
from .callers import recording, synthesized

OPENING_WORDS = {
    "person": "Hello?",
    "voicemail": "The person you are calling is not available. Please leave a message after the tone.",
    "screening": "Hi. If you record your name and reason for calling, I'll see if this person is available.",
}


def beep(rate: int) -> bytes:
    return tone([1000], 0.4, rate)


def opening(who: str | PathLike[str] | bytes, rate: int) -> bytes:
    """The first sounds of one of OPENING_WORDS, of "silence", or of a recording."""
    if isinstance(who, bytes):
        return who
    if who == "silence":
        return b""
    if who in OPENING_WORDS:
        pause = bytes(size_of(0.5, rate))
        return (
            pause + recording(synthesized(OPENING_WORDS[str(who)]), rate) + (pause + beep(rate)) * (who == "voicemail")
        )
    if isinstance(who, str) and not Path(who).suffix:
        raise ValueError(f"`answered_by` takes {', '.join(OPENING_WORDS)}, silence or a recording, not {who!r}.")
    return recording(Path(who), rate)
