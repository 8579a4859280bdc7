"""What Ringfence says of its own accord, in the language of the call."""

from dataclasses import dataclass, fields, replace

from .language import language_of
from .translations import TRANSLATIONS


class _BuiltIn(str):
    """Tells a phrase that follows the language from the user's own, which may have the same words."""


def built_in(name: str, language: str = "en") -> str:
    """In English, if it has not been translated into the language."""
    return TRANSLATIONS[name].get(language_of(language), TRANSLATIONS[name]["en"])


def _default(name: str, language: str = "en") -> str:
    return _BuiltIn(built_in(name, language))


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
    use_keypad: str = _default("use_keypad")

    def __post_init__(self) -> None:
        if not self.apology.strip():
            raise ValueError("The apology cannot be empty: a failure is always spoken.")


def translated(phrases: Phrases, language: str) -> Phrases:
    """The user's own stay as they are."""
    names = [each.name for each in fields(phrases) if isinstance(getattr(phrases, each.name), _BuiltIn)]
    return replace(phrases, **{name: _default(name, language) for name in names})


def only_unsaid(phrases: Phrases) -> Phrases:
    """For another language, where the user's words do not serve but their silences do."""
    return Phrases(**{name: "" for name, text in vars(phrases).items() if not text})
