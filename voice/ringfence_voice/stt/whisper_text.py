"""What servers that run Whisper write besides a caller's words."""

import re
from collections.abc import Sequence

from ringfence.common.words import plain_words

from .protocol import Transcript

SOUND = re.compile(r"\[[^\W\d][^\]\d]*\]|\*[^\W\d][^*\d]*\*|♪+|^\s*\([^)\d]*\)[\s.]*$")  # [BLANK_AUDIO], (coughs)
FEWEST_ECHOED_TERMS = 3


def transcript_of(text: str, prompted: Sequence[str]) -> Transcript:
    """Given no speech, it may repeat its prompt, and so say the words that a guard listens for."""
    if len(prompted) >= FEWEST_ECHOED_TERMS and plain_words(text) == plain_words(" ".join(prompted)):
        return Transcript("")
    return Transcript(" ".join(SOUND.sub(" ", text).split()))
