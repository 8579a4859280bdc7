"""Both sides of a call in one WAV file: the caller on the left, the agent on the right."""

import warnings
import wave
from collections.abc import Iterable
from typing import IO

with warnings.catch_warnings(action="ignore"):  # it misses the ffmpeg program, which WAV does not need
    from pydub import AudioSegment


def write_stereo(file: IO[bytes], stretches: Iterable[tuple[bytes, bytes]], rate: int) -> None:
    """It comes in stretches so that a long call is never in memory at once."""
    with wave.open(file, "wb") as out:
        out.setparams((2, 2, rate, 0, "NONE", ""))
        for sides in stretches:
            size = max(map(len, sides))
            mono = (
                AudioSegment(side.ljust(size, b"\0"), sample_width=2, frame_rate=rate, channels=1) for side in sides
            )
            out.writeframes(AudioSegment.from_mono_audiosegments(*mono).raw_data)
