"""The adapters for speech services, and the protocols that an engine or a detector of your own follows."""

from ringfence.api.actions import Expect

from .listening.endpointing.protocol import Pause, TurnDetector
from .listening.endpointing.rule_based import RuleBasedTurnDetector
from .listening.vad.energy import EnergyDetector
from .listening.vad.protocol import Frame, SpeechDetection, SpeechDetector
from .stt.deepgram import DeepgramRecognizer
from .stt.openai import OpenAIRecognizer
from .stt.protocol import BatchRecognizer, Recognition, Recognizer, Transcript, Vocabulary, Word
from .stt.wyoming import WyomingRecognizer
from .tts.cartesia import CartesiaSynthesizer
from .tts.elevenlabs import ElevenLabsSynthesizer
from .tts.openai import OpenAISynthesizer
from .tts.protocol import Synthesizer
from .tts.wyoming import WyomingSynthesizer

__all__ = [
    "BatchRecognizer", "CartesiaSynthesizer", "DeepgramRecognizer", "ElevenLabsSynthesizer", "EnergyDetector",
    "Expect", "Frame", "OpenAIRecognizer", "OpenAISynthesizer", "Pause", "Recognition", "Recognizer",
    "RuleBasedTurnDetector", "SpeechDetection", "SpeechDetector", "Synthesizer", "Transcript", "TurnDetector",
    "Vocabulary", "Word", "WyomingRecognizer", "WyomingSynthesizer",
]  # fmt: skip
