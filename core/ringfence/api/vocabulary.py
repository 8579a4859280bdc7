"""Words, phrases and example sentences that callers are likely to say."""

from collections.abc import Iterable

MAX_PHRASES = 20_000
MAX_CALL_PHRASES = 500
MAX_PHRASE_CHARS = 500


def check_vocabulary(name: str, phrases: Iterable[str], most: int = MAX_PHRASES) -> tuple[str, ...]:
    """Without blank lines or a byte order mark, which a file of phrases may have."""
    given = list(phrases)
    if isinstance(phrases, str) or not all(isinstance(each, str) for each in given):
        raise TypeError(f"`{name}` takes a list of strings.")
    kept = tuple(filter(None, (each.strip().removeprefix("\ufeff") for each in given)))
    if len(kept) > most or any(len(each) > MAX_PHRASE_CHARS for each in kept):
        raise ValueError(f"`{name}` takes at most {most:,} phrases, of at most {MAX_PHRASE_CHARS} characters each.")
    return kept
