"""What a preprocessor's failure gets in place of the apology. It is data, so that it holds when no code can run."""

from collections.abc import Mapping
from dataclasses import dataclass

from .arguments import checked
from .call import check_phone_number
from .language import check_language, language_of
from .phrases import Phrases

MAX_CHARS = 1000


def check_transfer_number(name: str, number: str) -> None:
    try:
        check_phone_number(number)
    except ValueError as error:
        raise ValueError(f"`{name}`: {error}.") from None


@checked
@dataclass(frozen=True, kw_only=True)
class OnFailure:
    """The turn still fails closed. The caller hears `say`, and is then put through to `transfer`."""

    say: str | Mapping[str, str] | None = None  # or a text for each language, of which the first serves for any other
    transfer: str | None = None

    def __post_init__(self) -> None:
        if self.say is None and self.transfer is None:
            raise ValueError("`on_failure` needs `say`, `transfer` or both.")
        if self.transfer is not None:
            check_transfer_number("transfer", self.transfer)
        if isinstance(self.say, Mapping):
            object.__setattr__(self, "say", {check_language("say", tag): text for tag, text in self.say.items()})
        if self.say is not None:
            texts = [self.say] if isinstance(self.say, str) else list(self.say.values())
            if not texts or not all(any(map(str.isalpha, text)) and len(text) <= MAX_CHARS for text in texts):
                raise ValueError(
                    f"`on_failure` needs words to `say`, of at most {MAX_CHARS:,} characters: a failure is always "
                    'spoken. For a number to transfer to, give OnFailure(transfer="+15550100").'
                )

    def words(self, language: str, phrases: Phrases, is_call: bool) -> str:
        if self.say is None:
            return (is_call and phrases.transfer) or phrases.apology
        if isinstance(self.say, str):
            return self.say
        alike = (text for tag, text in self.say.items() if language_of(tag) == language_of(language))
        return self.say.get(language) or next(alike, next(iter(self.say.values())))


def as_on_failure(given: OnFailure | str | None) -> OnFailure | None:
    return OnFailure(say=given) if isinstance(given, str) else given
