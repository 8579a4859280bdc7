"""Speech to text and text to speech. To plug in an engine, follow one of these protocols."""

from .stt.protocol import BatchRecognizer, Recognition, Recognizer, Synthesizer, Transcript

__all__ = ["BatchRecognizer", "Recognition", "Recognizer", "Synthesizer", "Transcript"]
