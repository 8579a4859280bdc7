"""What Ringfence says of its own accord, in the language of the call."""

from dataclasses import dataclass, fields, replace

from .arguments import checked
from .language import language_of
from .translations import TRANSLATIONS


class _BuiltIn(str):
    """Tells a phrase that follows the language from the user's own, which may have the same words."""


def built_in(name: str, language: str = "en") -> str:
    """In English, if it has not been translated into the language."""
    return TRANSLATIONS[name].get(language_of(language), TRANSLATIONS[name]["en"])


def _default(name: str, language: str = "en") -> str:
    return _BuiltIn(built_in(name, language))


@checked
@dataclass(frozen=True, kw_only=True)
class Phrases:
    """Those that are not given follow the language. An empty phrase is left unsaid."""

    apology: str = _default("apology")
    repeat: str = _default("repeat")
    repeat_number: str = _default("repeat_number")
    holding: str = _default("holding")
    idle: str = _default("idle")
    goodbye: str = _default("goodbye")
    give_up: str = _default("give_up")
    transfer: str = _default("transfer")
    no_transfer: str = _default("no_transfer")
    transfer_failed: str = _default("transfer_failed")  # `no_transfer`, if only that is given
    use_keypad: str = _default("use_keypad")
    # To the person who is offered a warm transfer
    briefing: str = _default("briefing")
    briefing_number: str = _default("briefing_number")
    briefing_quote: str = _default("briefing_quote")
    briefing_accept: str = _default("briefing_accept")

    def __post_init__(self) -> None:
        if not self.apology.strip():
            raise ValueError("The apology cannot be empty: a failure is always spoken.")
        if isinstance(self.transfer_failed, _BuiltIn) and not isinstance(self.no_transfer, _BuiltIn):
            object.__setattr__(self, "transfer_failed", self.no_transfer)


def translated(phrases: Phrases, language: str) -> Phrases:
    """The user's own stay as they are."""
    names = [each.name for each in fields(phrases) if isinstance(getattr(phrases, each.name), _BuiltIn)]
    return replace(phrases, **{name: _default(name, language) for name in names})


def only_unsaid(phrases: Phrases) -> Phrases:
    """For another language, where the user's words do not serve but their silences do."""
    return Phrases(**{name: "" for name, text in vars(phrases).items() if not text})
