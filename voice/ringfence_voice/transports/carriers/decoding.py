"""A stream's audio as PCM. Telnyx converts only between the two forms of G.711, and sends any other codec as it is."""

from collections.abc import Callable
from typing import cast

from ...audio.pcm import PHONE_BAND, WIDEBAND, from_alaw, from_ulaw

G711 = {"audio/x-mulaw": from_ulaw, "pcmu": from_ulaw, "pcma": from_alaw}
OTHERS = {"g722": ("g722", WIDEBAND), "opus": ("libopus", 48_000)}


def decoder_for(encoding: str) -> Callable[[bytes], bytes]:
    """It takes packets in their order. Raises ValueError."""
    if (name := encoding.partition(";")[0].lower()) in G711:
        return G711[name]
    if name not in OTHERS:
        raise ValueError(f"its audio must be G.711, G.722 or Opus, not {encoding[:30]!r}")
    import av

    context = cast(av.AudioCodecContext, av.CodecContext.create(OTHERS[name][0], "r"))
    context.sample_rate, context.layout, context.format = OTHERS[name][1], "mono", "s16"
    resampler = av.AudioResampler("s16", "mono", PHONE_BAND)

    def decode(packet: bytes) -> bytes:
        try:
            frames = context.decode(av.Packet(packet)) if packet else []
        except av.FFmpegError:  # a damaged packet is a lost one
            return b""
        return b"".join(each.to_ndarray().tobytes() for frame in frames for each in resampler.resample(frame))

    return decode
