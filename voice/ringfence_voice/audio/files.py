"""Reading and writing audio files, a piece at a time so that length costs no memory."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import Protocol

import av
import numpy as np

from ringfence import RingfenceError

from .downmix import ChannelStatistics
from .headers import is_length_understated
from .pcm import Samples, to_pcm

# Headerless phone audio can be told only by its name.
RAW_FORMATS = dict.fromkeys((".ulaw", ".ul", ".mulaw", ".mu", ".pcmu"), "mulaw") | {".alaw": "alaw", ".al": "alaw"}
# Containers that hold their own audio. A playlist could make FFmpeg open other files and URLs.
READABLE = "wav,w64,mp3,ogg,flac,mov,matroska,aac,aiff,au,caf,amr,asf,gsm,mulaw,alaw"
WRITABLE = {".wav": "pcm_s16le", ".mp3": "libmp3lame", ".flac": "flac", ".ogg": "libopus", ".m4a": "aac"}
FULL_SCALE = 32768
SILENT_PEAK = 0.001


def read_audio(path: Path, rate: int) -> Iterator[bytes]:
    """A file's sound as mono PCM at `rate`."""
    track = _first_track_with_sound(path)
    weights = cache(lambda channels: _statistics(path, track, channels).weights())
    with _decoding(path, track) as frames:
        for (encoding, channels, _), run in groupby(frames, _setup_of):
            if channels == 1 and encoding.startswith(("s16", "s32", "u8")):
                yield from map(pcm_of, _converted(run, "s16", "mono", rate))
            else:
                yield from (to_pcm((block @ weights(channels) * FULL_SCALE).round()) for block in _blocks(run, rate))


def rate_of(path: Path) -> int:
    with _decoding(path, 0) as frames:
        return next(frames).sample_rate


def _first_track_with_sound(path: Path) -> int:
    with _opened(path) as container:
        channels = [stream.channels for stream in container.streams.audio]
    audible = (track for track, count in enumerate(channels) if _statistics(path, track, count).peak > SILENT_PEAK)
    return next(audible, 0) if len(channels) > 1 else 0


def _statistics(path: Path, track: int, channels: int) -> ChannelStatistics:
    with _decoding(path, track) as frames:
        runs = (run for (_, count, _), run in groupby(frames, _setup_of) if count == channels)
        return ChannelStatistics(channels, chain.from_iterable(map(_blocks, runs)))


def _setup_of(frame: av.AudioFrame) -> tuple[str, int, int]:
    """It can change within a file, as when MP3s are joined."""
    return frame.format.name, frame.layout.nb_channels, frame.sample_rate


def _converted(
    frames: Iterable[av.AudioFrame], encoding: str, layout: str | None, rate: int | None
) -> Iterator[av.AudioFrame]:
    resampler = av.AudioResampler(encoding, layout, rate)
    for frame in chain(frames, [None]):
        yield from resampler.resample(frame)


def _blocks(frames: Iterable[av.AudioFrame], rate: int | None = None) -> Iterator[Samples]:
    for frame in _converted(frames, "flt", None, rate):
        samples = np.frombuffer(memoryview(frame.planes[0]), np.float32, frame.samples * frame.layout.nb_channels)
        yield np.where(np.isfinite(samples), samples, np.float32(0)).reshape(frame.samples, -1)


@contextmanager
def _decoding(path: Path, track: int) -> Iterator[Iterator[av.AudioFrame]]:
    with _opened(path) as container:
        frames = container.decode(audio=track)
        if (first := next(frames, None)) is None:
            raise RingfenceError(f"Cannot read {path}: it holds no sound.")
        yield chain([first], frames)


@contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    raw = RAW_FORMATS.get(path.suffix.lower())
    options = {"format_whitelist": READABLE} | ({"sample_rate": "8000"} if raw else {})
    try:
        if path.is_fifo():
            raise RingfenceError(f"Cannot read {path}: it is a pipe. Save it as a file first.")
        if path.stat().st_size == 0:
            raise RingfenceError(f"Cannot read {path}: the file is empty.")
        if not raw and is_length_understated(path):
            options["ignore_length"] = "1"
        with av.open(f"file:{path}", format=raw, options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise RingfenceError(f"Cannot read {path}: it has no audio track.")
            yield container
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
