"""Asterisk's AudioSocket channel may pass on the caller's G.711 as it is, in frames that claim to be linear."""

import logging
from collections.abc import Callable

from ...audio.pcm import from_alaw, from_ulaw, rms_of

log = logging.getLogger("ringfence")
LAWS = {"μ-law": from_ulaw, "A-law": from_alaw}
LOUD_RMS, QUIET_RMS = 6000, 1000
WEIGHED_FRAMES = 100


class LawGuesser:
    """Audio that is read in the wrong coding is a roar, so the right one is by far the quietest."""

    def __init__(self) -> None:
        self._decode: Callable[[bytes], bytes] | None = None
        self._loudness = dict.fromkeys(LAWS, 0)
        self._weighed = 0
        self._has_warned = False

    def to_pcm(self, payload: bytes) -> bytes:
        linear = rms_of(payload)
        if not self._decode and linear < LOUD_RMS:
            return payload
        levels = {name: rms_of(decode(payload)) for name, decode in LAWS.items()}
        if linear < min(levels.values()):
            self._decode, self._weighed, self._loudness = None, 0, dict.fromkeys(LAWS, 0)
        elif min(levels.values()) < QUIET_RMS and linear >= LOUD_RMS and self._weighed < WEIGHED_FRAMES:
            self._weighed += 1
            self._loudness = {name: total + levels[name] for name, total in self._loudness.items()}
            law = min(LAWS, key=self._loudness.__getitem__)
            self._decode = LAWS[law]
            if not self._has_warned:
                self._has_warned = True
                log.warning(
                    "an AudioSocket peer sends %s as linear audio, so it is decoded. In Asterisk, add c(slin) to Dial.",
                    law,
                )
        return self._decode(payload) if self._decode else payload
