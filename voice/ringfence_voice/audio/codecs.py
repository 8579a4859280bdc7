"""RTP's codecs. Each takes and gives PCM at the call's rate, which a change of codec leaves as it was."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, cast

import av

from .files import frame_of, pcm_of
from .opus import OpusEncoder
from .pcm import FRAME_S, PHONE_BAND, WIDEBAND, from_alaw, from_ulaw, size_of, to_alaw, to_ulaw

Coder = Callable[[bytes], bytes]


class Codec(NamedTuple):
    rtpmap: str
    rate: int  # at which a call that begins with it is heard
    encoder: Callable[[int], Coder]  # for the call's rate; it takes one frame at a time
    decoder: Callable[[int], Coder]
    fmtp: str = ""


def clock_of(name: str) -> int:
    """Timestamps a second. G.722's is 8000, though it has twice as many samples (RFC 3551)."""
    return int(name.rpartition("/")[2])


def converter(source_rate: int, rate: int) -> Coder:
    """FFmpeg's resampler holds back a steady 2 ms, where soxr's gives its output in bursts."""
    if source_rate == rate:
        return bytes
    resampler = av.AudioResampler("s16", "mono", rate, threads=1)
    return lambda pcm: _resampled(resampler, [frame_of(pcm, source_rate)] if pcm else [])


def _resampled(resampler: av.AudioResampler, frames: Iterable[av.AudioFrame]) -> bytes:
    return b"".join(pcm_of(each) for frame in frames for each in resampler.resample(frame))


def _encoding_at(own_rate: int, encode: Coder, rate: int) -> Coder:
    convert, size = converter(rate, own_rate), size_of(FRAME_S, own_rate)
    return encode if rate == own_rate else lambda frame: encode(convert(frame).rjust(size, b"\0"))


def _g711_decoder(expand: Coder, rate: int) -> Coder:
    convert = converter(PHONE_BAND, rate)
    return lambda payload: convert(expand(payload))


def _g722_encoder(rate: int) -> Coder:
    context = av.CodecContext.create("g722", "w")
    context.sample_rate, context.layout, context.format = WIDEBAND, "mono", "s16"
    return _encoding_at(WIDEBAND, lambda pcm: b"".join(map(bytes, context.encode(frame_of(pcm, WIDEBAND)))), rate)


def _ffmpeg_decoder(name: str, own_rate: int, rate: int) -> Coder:
    context = cast(av.AudioCodecContext, av.CodecContext.create(name, "r"))
    context.sample_rate, context.layout, context.format = own_rate, "mono", "s16"
    resampler = av.AudioResampler("s16", "mono", rate, threads=1)

    def decode(payload: bytes) -> bytes:
        try:
            return _resampled(resampler, context.decode(av.Packet(payload)))
        except av.FFmpegError:  # a damaged packet is a lost one
            return b""

    return decode


CODECS = {
    "pcmu/8000": Codec(
        "PCMU/8000", PHONE_BAND, partial(_encoding_at, PHONE_BAND, to_ulaw), partial(_g711_decoder, from_ulaw)
    ),
    "pcma/8000": Codec(
        "PCMA/8000", PHONE_BAND, partial(_encoding_at, PHONE_BAND, to_alaw), partial(_g711_decoder, from_alaw)
    ),
    "g722/8000": Codec("G722/8000", WIDEBAND, _g722_encoder, partial(_ffmpeg_decoder, "g722", WIDEBAND)),
    "opus/48000": Codec(
        "opus/48000/2",
        WIDEBAND,
        OpusEncoder,
        partial(_ffmpeg_decoder, "libopus", 48_000),
        f"maxplaybackrate={WIDEBAND};sprop-maxcapturerate={WIDEBAND}",
    ),
}
