from dataclasses import dataclass

from ..stt.second_opinion import SecondOpinion
from .endpointing.protocol import TurnDetector
from .endpointing.rule_based import RuleBasedTurnDetector
from .vad.energy import EnergyDetector
from .vad.protocol import SpeechDetector


@dataclass(frozen=True)
class Detectors:
    speech: SpeechDetector = EnergyDetector()
    turn: TurnDetector = RuleBasedTurnDetector()
    second_opinion: SecondOpinion | None = None
