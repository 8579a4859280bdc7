"""Words that the voice is to say in another way, or to spell. The text itself is never changed."""

from collections.abc import Mapping

from .vocabulary import MAX_PHRASE_CHARS, MAX_PHRASES


def check_pronunciations(pronounce: Mapping[str, str]) -> dict[str, str]:
    if not all(map(str.strip, pronounce)):
        raise ValueError("`pronounce` has an entry with no written words.")
    if len(pronounce) > MAX_PHRASES or any(len(each) > MAX_PHRASE_CHARS for pair in pronounce.items() for each in pair):
        raise ValueError(
            f"`pronounce` takes at most {MAX_PHRASES:,} entries, of at most {MAX_PHRASE_CHARS} characters."
        )
    return dict(pronounce)
