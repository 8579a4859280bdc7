"""Keys that come as tones, on a line that has sent no event for one."""

from ..audio.dtmf import ToneDetector
from ..audio.pcm import seconds_in
from .key_reports import KeyReports


class KeyTones:
    def __init__(self, rate: int) -> None:
        self._rate, self._detector, self._reports = rate, ToneDetector(rate), KeyReports()
        self._line_sends_events = False

    @property
    def delay(self) -> float:
        """Of the audio that `hear` gave last."""
        return seconds_in(self._detector.held_size, self._rate)

    def hear(self, pcm: bytes, now: float, private: bool) -> tuple[bytes, list[str]]:
        """The audio without its tones, and the keys that they were."""
        pcm, keys = self._detector.hear(pcm, thorough=private)
        if self._detector.is_down and not keys:
            self._reports.still_down("tone", now)
        return pcm, [key for key in keys if not self._line_sends_events and self._reports.is_new(key, "tone", now)]

    def is_new_event(self, key: str, now: float) -> bool:
        """False if its tone has been taken for it already."""
        self._line_sends_events = True
        self._detector.silence_held()
        return self._reports.is_new(key, "event", now)
