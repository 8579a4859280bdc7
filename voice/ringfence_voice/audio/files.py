"""Reading and writing audio files, a piece at a time so that length costs no memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Protocol

import av
import numpy as np

from ringfence import RingfenceError

# Headerless phone audio can be told only by its name.
RAW_FORMATS = dict.fromkeys((".ulaw", ".ul", ".mulaw", ".mu", ".pcmu"), "mulaw") | {".alaw": "alaw", ".al": "alaw"}
# Containers that hold their own audio. A playlist could make FFmpeg open other files and URLs.
READABLE = "wav,w64,mp3,ogg,flac,mov,matroska,aac,aiff,au,caf,amr,asf,gsm,mulaw,alaw"
WRITABLE = {".wav": "pcm_s16le", ".mp3": "libmp3lame", ".flac": "flac", ".ogg": "libopus", ".m4a": "aac"}


def read_audio(path: Path, rate: int) -> Iterator[bytes]:
    """A file's sound as mono PCM at `rate`."""
    with _decoding(path) as frames:
        resampler = av.AudioResampler("s16", "mono", rate)
        for frame in chain(frames, [None]):
            yield from map(pcm_of, resampler.resample(frame))


def rate_of(path: Path) -> int:
    with _decoding(path) as frames:
        return next(frames).sample_rate


@contextmanager
def _decoding(path: Path) -> Iterator[Iterator[av.AudioFrame]]:
    raw = RAW_FORMATS.get(path.suffix.lower())
    options = {"format_whitelist": READABLE} | ({"sample_rate": "8000"} if raw else {})
    try:
        if path.stat().st_size == 0:
            raise RingfenceError(f"Cannot read {path}: the file is empty.")
        with av.open(f"file:{path}", format=raw, options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise RingfenceError(f"Cannot read {path}: it has no audio track.")
            frames = container.decode(audio=0)
            if (first := next(frames, None)) is None:
                raise RingfenceError(f"Cannot read {path}: it holds no sound.")
            yield chain([first], frames)
    except OSError as error:
        raise RingfenceError(f"Cannot read {path}: {error.strerror}.") from None
    except (av.FFmpegError, ValueError):
        kinds = "WAV, MP3, Ogg, FLAC, M4A, or raw μ-law named .ulaw"
        raise RingfenceError(f"Cannot read {path}: it is corrupt, or not audio ({kinds}).") from None


def pcm_of(frame: av.AudioFrame) -> bytes:
    return bytes(memoryview(frame.planes[0])[: frame.samples * 2])


def frame_of(pcm: bytes, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, np.int16)[None], format="s16", layout="mono")
    frame.sample_rate = rate
    return frame


class Write(Protocol):
    def __call__(self, pcm: bytes, /) -> None: ...


@contextmanager
def write_audio(path: Path, rate: int) -> Iterator[Write]:
    """The file takes its name only when it is whole, so an error leaves any older one as it was."""
    if (codec := WRITABLE.get(path.suffix.lower())) is None:
        raise RingfenceError(f"Cannot write {path}: its name must end in one of {', '.join(WRITABLE)}.")
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        draft.touch()
    except OSError as error:
        raise RingfenceError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with av.open(f"file:{draft}", "w") as container:
            stream = container.add_stream(codec, rate=rate, layout="mono")
            assert isinstance(stream, av.AudioStream)
            container.start_encoding()
            yield lambda pcm: container.mux(stream.encode(frame_of(pcm, rate)))
            container.mux(stream.encode(None))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
