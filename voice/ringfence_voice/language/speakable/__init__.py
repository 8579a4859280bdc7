"""Written text as it should be read aloud: text normalization. No rule may change a value."""

import re
from collections.abc import Sequence

from ..wording import Wording, wording_of
from .abbreviations import read_abbreviations
from .addresses import read_addresses
from .codes import read_codes, read_digit_groups, read_long_numbers
from .dates import read_dates, read_day_and_month_names, read_ordinals, read_slashes
from .finished import finished, unmasked
from .lexicon import Lexicon
from .markup import plain_characters, without_decoration, without_links_and_tags, without_markdown
from .quantities import join_thousands, read_measures, read_money, read_numbers
from .ranges import read_minus_signs, read_ranges
from .symbols import read_keys, read_symbols
from .times import read_times

# The order matters: each takes its own kind of number before a more general rule can.
_NUMBER_RULES = (
    read_dates, read_times, read_slashes, read_ordinals, join_thousands, read_digit_groups, read_ranges,
    read_minus_signs, read_money, read_measures, read_codes, read_long_numbers,
)  # fmt: skip
_JOINT = "\x1e"  # after the text that came before


def speakable(text: str, language: str, lexicons: Sequence[Lexicon] = (), before: str = "") -> str:
    """Empty if nothing in the text can be spoken. `before` is the start of its sentence, if that was said apart."""
    wording, text = wording_of(language), without_links_and_tags(plain_characters(text))
    for lexicon in lexicons:
        text = lexicon.apply(text, wording)
    if wording:
        lead = " ".join(re.findall(r"[^\W\d_]+", before[-60:]))
        text = _read(text, wording, f"{lead} {_JOINT} " if lead else "")
    else:  # the voice knows the names of these symbols
        text = without_markdown(re.sub(r"(?<=\S )[*#<>](?![^ .,])", lambda found: finished(found[0]), text))
    text = " ".join(unmasked(without_decoration(text)).split())
    return re.sub(r" (?=[,.](?: |$))", "", text) if any(char.isalnum() for char in text) else ""


def warm_up(language: str) -> None:
    """Compiles the rules, which the first reply would otherwise wait for."""
    speakable("On 1/2/2027 at 1:05, 2 kg cost $1.50: press * or call 555 0100, order 12345, 1-2.", language)


def _read(text: str, wording: Wording, lead: str) -> str:
    text = without_markdown(read_keys(read_addresses(text, wording), wording))
    text = read_abbreviations(read_day_and_month_names(text, wording), wording)
    if not re.search("[0-9]", text):
        return read_symbols(read_codes(text, wording), wording)
    text = lead + text
    for rule in _NUMBER_RULES:
        text = rule(text, wording)
    return read_numbers(read_symbols(text.rpartition(_JOINT)[2], wording), wording)
