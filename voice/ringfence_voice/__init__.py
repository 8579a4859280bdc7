"""Calls: speech in, a Ringfence turn, speech out. Each public name is imported when it is first used."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# These libraries report to their vendors unless told otherwise before they load, which an agent may cause.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_XET_TELEMETRY_ENABLED="0")

_NAMES_BY_MODULE = {
    "ringfence.api.party": "Party",
    ".audio.playout": "Playout",
    ".call.active_call": "ActiveCall",
    ".call.line": "Briefing Line Notice TransferOutcome",
    ".call.settings": "SpeechSettings",
    ".outbound": "PlacedCall call_outcome place_call",
    ".server.library": "asgi serve",
    ".speech": """BatchRecognizer EnergyDetector Expect Frame Pause Recognition Recognizer RuleBasedTurnDetector
        SpeechDetection SpeechDetector Synthesizer Transcript TurnDetector Vocabulary Word
        CartesiaSynthesizer DeepgramRecognizer ElevenLabsSynthesizer OpenAIRecognizer OpenAISynthesizer
        WyomingRecognizer WyomingSynthesizer""",
    ".transports.callers": "identity_of",
    ".transports.carriers.dialect": "Dialect Leg StreamStart Webhook",
    ".transports.carriers.transport": "Carrier",
    ".transports.protocol": "Busy CallSlot Flow NotPlaced Transport TransportContext",
}

if TYPE_CHECKING:
    from ringfence.api.party import Party

    from .audio.playout import Playout
    from .call.active_call import ActiveCall
    from .call.line import Briefing, Line, Notice, TransferOutcome
    from .call.settings import SpeechSettings
    from .outbound import PlacedCall, call_outcome, place_call
    from .server.library import asgi, serve
    from .speech import (
        BatchRecognizer,
        CartesiaSynthesizer,
        DeepgramRecognizer,
        ElevenLabsSynthesizer,
        EnergyDetector,
        Expect,
        Frame,
        OpenAIRecognizer,
        OpenAISynthesizer,
        Pause,
        Recognition,
        Recognizer,
        RuleBasedTurnDetector,
        SpeechDetection,
        SpeechDetector,
        Synthesizer,
        Transcript,
        TurnDetector,
        Vocabulary,
        Word,
        WyomingRecognizer,
        WyomingSynthesizer,
    )
    from .transports.callers import identity_of
    from .transports.carriers.dialect import Dialect, Leg, StreamStart, Webhook
    from .transports.carriers.transport import Carrier
    from .transports.protocol import Busy, CallSlot, Flow, NotPlaced, Transport, TransportContext
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                return getattr(import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ActiveCall", "BatchRecognizer", "Briefing", "Busy", "CallSlot", "Carrier", "CartesiaSynthesizer",
    "DeepgramRecognizer", "Dialect", "ElevenLabsSynthesizer", "EnergyDetector", "Expect", "Flow", "Frame", "Leg",
    "Line", "NotPlaced", "Notice", "OpenAIRecognizer", "OpenAISynthesizer", "Party", "Pause", "PlacedCall", "Playout",
    "Recognition", "Recognizer", "RuleBasedTurnDetector", "SpeechDetection", "SpeechDetector", "SpeechSettings",
    "StreamStart", "Synthesizer", "Transcript", "TransferOutcome", "Transport", "TransportContext", "TurnDetector",
    "Vocabulary", "Webhook", "Word", "WyomingRecognizer", "WyomingSynthesizer", "asgi", "call_outcome", "identity_of",
    "place_call", "serve",
]  # fmt: skip
