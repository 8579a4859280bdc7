"""What happens on a call that makes a "yes" to a tool's question doubtful, though its words are clear."""

from . import events as e
from .floor import Floor


def voids_confirmation(happening: e.Event | e.Command, floor: Floor) -> bool:
    """For an event, before the floor has handled it."""
    match happening:
        case e.SayPhrase("idle"):  # a yes now answers "Are you still there?"
            return True
        case e.VoiceFinished():  # this was typed or keyed before the question had been asked
            return bool(floor.entries.waiting or floor.entries.keypad.keys)
        case e.KeyPressed("#"):
            return False
        case e.KeyPressed() | e.Typed() | e.SpeechEnded(sound="unclear"):  # more came after the yes
            return floor.thinking
    return False
