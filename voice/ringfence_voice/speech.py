"""Speech to text and text to speech. To plug in an engine, follow one of these protocols."""

from .stt.protocol import BatchRecognizer, Recognition, Recognizer, Transcript
from .tts.protocol import Synthesizer

__all__ = ["BatchRecognizer", "Recognition", "Recognizer", "Synthesizer", "Transcript"]
