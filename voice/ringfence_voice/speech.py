"""To plug in a speech engine or a detector, follow one of these protocols."""

from ringfence.api.actions import Expect

from .listening.endpointing.protocol import Pause, TurnDetector
from .listening.endpointing.rule_based import RuleBasedTurnDetector
from .listening.vad.energy import EnergyDetector
from .listening.vad.protocol import Frame, SpeechDetection, SpeechDetector
from .stt.protocol import BatchRecognizer, Recognition, Recognizer, Transcript, Vocabulary, Word
from .tts.protocol import Synthesizer

__all__ = [
    "BatchRecognizer", "EnergyDetector", "Expect", "Frame", "Pause", "Recognition", "Recognizer",
    "RuleBasedTurnDetector", "SpeechDetection", "SpeechDetector", "Synthesizer", "Transcript", "TurnDetector",
    "Vocabulary", "Word",
]  # fmt: skip
