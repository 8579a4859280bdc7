"""A stream's audio as PCM. Telnyx converts only between the two forms of G.711, and sends any other codec as it is."""

from collections.abc import Callable

from ...audio.pcm import PHONE_BAND, from_alaw, from_ulaw

G711 = {"audio/x-mulaw": from_ulaw, "pcmu": from_ulaw, "pcma": from_alaw}
OTHERS = {"g722": "g722/8000", "opus": "opus/48000"}  # as SDP names them


def decoder_for(encoding: str) -> Callable[[bytes], bytes]:
    """It takes packets in their order. Raises ValueError."""
    if (name := encoding.partition(";")[0].lower()) in G711:
        return G711[name]
    if name not in OTHERS:
        raise ValueError(f"its audio must be G.711, G.722 or Opus, not {encoding[:30]!r}")
    from ...audio.codecs import CODECS  # the packets are RTP's payloads; PyAV is slow to import

    decode = CODECS[OTHERS[name]].decoder(PHONE_BAND)
    return lambda packet: packet and decode(packet)  # FFmpeg takes an empty one for the end
