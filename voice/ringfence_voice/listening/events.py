"""What the listener reports."""

from dataclasses import dataclass
from typing import Literal

from ringfence import Input

# A backchannel is "yes", "okay" or a murmur, which may only mean "go on". Sound is lost if the recognizer fails.
Sound = Literal["words", "backchannel", "unclear", "noise", "lost"]


@dataclass(frozen=True)
class SpeechEnded:
    sound: Sound
    text: str = ""
    input: Input = Input("spoken")
    silence: float = 0.0  # seconds waited since the last speech
    cut_off: bool = False  # by the cap on a turn's length
    has_gap: bool = False  # it is unclear only because the line lost some of it
