"""Spoken numbers as figures. text2num does the arithmetic; the rules here are for dictation."""

import re
from itertools import groupby

from text_to_num import alpha2digit

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = ("hundred", "thousand", "million", "billion")
AMOUNTS = frozenset((*TEENS, *TENS, *SCALES))
NUMBER_WORDS = AMOUNTS.union(DIGITS)
ZEROS = {"oh": "zero", "o": "zero"}
HOMOPHONES = ZEROS | {"for": "four", "fore": "four", "to": "two", "too": "two", "won": "one", "ate": "eight"}
REPEATS = {"double": 2, "triple": 3}
INTRODUCERS = frozenset(
    "account card code extension id is it's number option order pin press reference was zip".split()
)
UNITS = frozenset("cent cents dollar dollars euro euros pence percent pound pounds".split())
OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")


def with_figures(text: str, language: str, expecting_digits: bool = False) -> str:
    if language == "en":
        text = _english(text, expecting_digits)
    elif language in OTHER_LANGUAGES:
        text = alpha2digit(text, language)
    return _join_groups(text, expecting_digits)


def _english(text: str, expecting_digits: bool) -> str:
    # Recognizers that punctuate put commas and hyphens between spoken digits.
    number = "|".join(NUMBER_WORDS | ZEROS.keys())
    text = re.sub(rf"(?i)\b({number})(?:,|-|\.(?= )) ?(?=(?:{number})\b)", r"\1 ", text)
    text = re.sub(r"(?i)\ba (?=(hundred|thousand|million)\b)", "one ", text)
    words = re.sub(r"(?<=\w)([.,?!]+)(?= |$)", r" \1", text).split()
    runs = [(numeric, list(run)) for numeric, run in groupby(words, _may_be_numeric)]
    result: list[str] = []
    for index, (numeric, run) in enumerate(runs):
        if numeric:
            before = result[-1].lower() if result else ""
            after = runs[index + 1][1][0].lower().strip(".,?!") if index + 1 < len(runs) else ""
            run = _mend(run, before, after, expecting_digits)
        result += run
    # With this threshold a lone "one" or "two" stays a word: "which one", "pay for two".
    return re.sub(r" ([.,?!]+)(?= |$)", r"\1", alpha2digit(" ".join(result), "en", 3))


def _may_be_numeric(word: str) -> bool:
    return (word := word.lower()) in NUMBER_WORDS or word in HOMOPHONES or word in REPEATS


def _mend(run: list[str], before: str, after: str, expecting_digits: bool) -> list[str]:
    """Within a run of number-like words, settle which are digits."""
    words = [word.lower() for word in run]
    real = sum(word in NUMBER_WORDS for word in words)
    alone = not before and not after
    if (
        len(words) == 1
        and words[0] in DIGITS
        and (alone or after in UNITS or before in INTRODUCERS - {"is", "was", "order", "it's"})
    ):
        return [str(DIGITS.index(words[0]))]
    stands_apart = not after and (not before or before in INTRODUCERS)
    dictated = (
        real >= 3
        or (real > 0 and len(words) >= 4 and stands_apart)
        or (expecting_digits and (alone or len(words) >= 3))
    )
    mended: list[str] = []
    repeat = 1
    for index, word in enumerate(words):
        earlier, later = words[:index], words[index + 1 :]
        if word in REPEATS and later and (later[0] in (*DIGITS, *ZEROS) or (dictated and later[0] in HOMOPHONES)):
            repeat = REPEATS[word]
            continue
        if word in HOMOPHONES:
            opens = not any(each in NUMBER_WORDS for each in earlier)
            closes = not any(each in NUMBER_WORDS for each in later)
            if repeat > 1 or (word in ZEROS and not opens and (not closes or not after or dictated)):
                is_digit = True
            elif opens:
                is_digit = dictated and (not before or before in INTRODUCERS or word not in ("for", "to") or index > 0)
            elif closes:
                is_digit = dictated and (not after or bool(later) or word not in ("for", "to"))
            else:
                is_digit = dictated and (
                    expecting_digits or word not in ("for", "to") or not _links_amounts(words, index, alone)
                )
            word = HOMOPHONES[word] if is_digit else word
        mended += [word if word != words[index] else run[index]] * repeat
        repeat = 1
    return mended


def _links_amounts(words: list[str], index: int, alone: bool) -> bool:
    """As in "twenty five to thirty" and "send fifty to one two three four"."""
    if not AMOUNTS.intersection(words):
        return False
    opens_with_amount = index <= 2 and words[0] in AMOUNTS and not alone
    return opens_with_amount or sum(word in DIGITS for word in words) < 3 or not set(SCALES).isdisjoint(words[:index])


def _join_groups(text: str, expecting_digits: bool) -> str:
    """Close up "4 1 2 68 41", but not "2 12 ounce cups" or "10 30"."""

    def join(found: re.Match[str]) -> str:
        groups = re.findall(r"\d+", found[0])
        is_year = len(groups) == 2 and groups[0] in ("19", "20") and len(groups[1]) == 2
        is_string = len(groups) > 2 or all(len(group) == 1 for group in groups) or sum(map(len, groups)) > 4
        is_code = expecting_digits or any(group[0] == "0" for group in groups)
        return "".join(groups) if is_string or is_year or is_code else found[0]

    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    return re.sub(r"(?<![\w.:$])\d+(?:(?:[ -]|, )\d+\b(?![.:]\d))+", join, text)
