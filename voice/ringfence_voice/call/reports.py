"""A turn as clients and `ringfence call` are told of it."""

import time
from dataclasses import dataclass

from ringfence import text_of
from ringfence.turns.turn import Turn

from .line import Notice

OPERATOR_ONLY = ("passed", "steps", "versions")  # guards may add to the text what the caller must not see
STAGES = {"preprocessor": "preprocessors", "model": "model", "tool": "tools", "postprocessor": "postprocessors"}


@dataclass
class SpokenTurn:
    number: int
    turn: Turn
    interruptible: bool = True
    silence: float = 0.0
    recognition: float = 0.0
    text_ready_at: float | None = None
    audio_ready_at: float | None = None

    def report(self) -> Notice:
        turn = self.turn
        return {
            "type": "reply",
            "turn": self.number,
            "transcript": turn.transcript,
            "reply": turn.reply,
            "outcome": turn.ending,
            "joined": turn.joined,
            "blockedBy": turn.blocked_by,
            "metadata": turn.metadata,
            "timings": self._timings(),
            "versions": turn.versions,
            "passed": text_of(turn.passed),
            "steps": [vars(step) for step in turn.steps],
        }

    def _timings(self) -> dict[str, float]:
        """In milliseconds. Recognition overlaps the pause, so it is not a further part of the wait."""
        audio_at = self.audio_ready_at or time.perf_counter()
        timings = {"pause": self.silence * 1000, "recognition": self.recognition * 1000}
        for kind, stage in STAGES.items():
            timings[stage] = sum(step.duration for step in self.turn.steps if step.kind == kind)
        timings["synthesis"] = (audio_at - (self.text_ready_at or audio_at)) * 1000
        timings["wait"] = timings["pause"] + (audio_at - self.turn.began) * 1000
        return {name: round(value, 1) for name, value in timings.items()}
