"""What is read a character at a time: phone numbers, references and codes."""

import re

from ..wording import Wording
from .context import counted_noun, is_counting, kind_of, text_after, word_before
from .figures import END, MAX_DIGITS, START, by_digit, parse
from .finished import finished
from .lexicon import spelled

SHORT_NUMBERS = ("112", "211", "311", "411", "511", "611", "711", "811", "911", "988")  # of public services
FEWEST_UNNAMED_DIGITS, FEWEST_PHONE_DIGITS = 5, 7
_GROUPS = re.compile(
    r"(?<![\w$€£+])(?<![0-9][.,-])\+?(?:\([0-9]{1,5}\) ?|[0-9]{1,12}(?:[ .-]| ?\([0-9]{1,5}\) ?)){0,12}"
    rf"[0-9]{{1,15}}(?![\w%]){END}(?P<extension> ?x ?[0-9]{{1,6}}\b)?"
)
_YEARS = re.compile(r"(?:19|20)[0-9]{2}[ -](?:19|20)?[0-9]{2}")
_NOT_PLURAL = re.compile(
    r" (?:[a-z]*(?:ss|us|is)|arrives|contains|does|ends|expires|has|includes|needs|ships|shows|was)\b"
)


def read_digit_groups(text: str, wording: Wording) -> str:
    """Phone and card numbers, and others that are written in groups."""

    def read(found: re.Match[str]) -> str:
        written = found[0].removesuffix(found["extension"] or "")
        groups, marks = re.findall("[0-9]+", written), set(re.findall("[ .(+-]", written))
        size = sum(map(len, groups))
        if marks == {".", "-"} and len(groups) > 3 and len(groups[-1]) < 3 and len(groups[1]) == 3:
            return finished(by_digit(written))  # a tax number, such as Brazil's
        if marks == {"."}:
            if parse(written, wording) or len(groups) < 3:
                return found[0]
            if list(map(len, groups[-3:])) != [3, 3, 4] and not (written[0] == "0" and size >= 10):  # a version
                return f" {wording.words['dot']} ".join(groups)
        elif written[0] == "+":
            if size < FEWEST_PHONE_DIGITS or is_counting(found, wording):
                return found[0]
        elif len(groups) < 2 or "." in marks or not _is_one_code(found, groups, marks, wording):
            return found[0]
        said = f"{wording.words['plus']} " * (written[0] == "+") + by_digit(written)
        if found["extension"]:
            said += f", {wording.before_numbers.get('ext', '')} {by_digit(found['extension'])}"
        return finished(said)

    def vanity(found: re.Match[str]) -> str:
        return finished(f"{by_digit(found[1])}, {' '.join(by_digit(each) or each for each in found[2].split('-'))}")

    text = re.sub(r"(?<![\w-])((?:1-)?8[0-9]{2})-([A-Z0-9-]{0,12}[A-Z]{3}[A-Z0-9-]{0,12})\b", vanity, text)
    text = re.sub(r"(?<![\w-])(?:[A-Z]{1,8}-){1,3}[0-9]{3,20}(?:-[A-Z0-9]{1,20}){0,6}\b", _as_code, text)
    return _GROUPS.sub(read, text)


def _is_one_code(found: re.Match[str], groups: list[str], marks: set[str], wording: Wording) -> bool:
    size, kind = sum(map(len, groups)), kind_of(found, wording)
    if len(groups) > 2:
        is_ranges = " " in marks and "-" in marks and max(map(len, groups)) < 3
        return not (is_ranges or is_counting(found, wording)) and (
            size >= FEWEST_PHONE_DIGITS or "-" in marks or kind == "code"
        )
    first, second = groups
    if is_counting(found, wording) or (kind != "code" and _YEARS.fullmatch(found[0])):
        return False
    if kind == "code":
        return size > 4 or (size == 4 and first[0] == "0")  # "press 1-3" is a range
    is_round = first.endswith("0") and second.endswith("00")
    is_usual = (len(first), len(second)) in ((3, 4), (4, 4), (5, 4), (5, 6)) or (
        size > 4 and "0" in (first[0], second[0])
    )
    is_falling = marks == {"-"} and size > 4 and int(first) > int(second)
    return kind != "amount" and not is_round and (is_usual or is_falling)


def read_codes(text: str, wording: Wording) -> str:
    """Letters among digits, and letters that the writer has already set apart."""

    def mixed(found: re.Match[str]) -> str:
        runs = re.findall("[0-9]+|[A-Za-z]+", found[0])
        digits = [run for run in runs if run.isdigit()]
        if not digits or len(digits) == len(runs):
            return found[0]
        is_capitals = found[0].isupper()
        is_short = len(runs) == 2 and len(digits[0]) < 3 and digits[0][0] != "0"  # as in gate B12, or MP3
        if is_capitals and (
            not is_short or (kind_of(found, wording) == "code" and len(found[0]) > 3 and max(map(len, runs)) < 4)
        ):
            return _as_code(found)
        return _as_code(found) if len(runs) > 3 and "-" not in found[0] else found[0]

    text = re.sub(r"(?<![\w-])[A-Z](?:-[A-Z0-9]){2,60}(?![\w-])", _as_code, text)
    text = re.sub(r"(?<![\w-])[A-Z]{0,20}[0-9][A-Z0-9]{0,20}(?:-[A-Z0-9]{1,20}){1,8}(?![\w-])", mixed, text)
    return re.sub(rf"{START}[A-Za-z0-9]{{2,64}}(?!\w){END}", mixed, text)


def _as_code(found: re.Match[str]) -> str:
    runs = re.findall("[0-9]+|[A-Za-z]+", found[0])
    return finished(", ".join(by_digit(run) or spelled(run, None) for run in runs))


def read_long_numbers(text: str, wording: Wording) -> str:
    """One with no commas is a reference, unless it is round, or its neighbours make it an amount."""

    def read(found: re.Match[str]) -> str:
        digits, kind, after = found[0], kind_of(found, wording), text_after(found)
        if digits[0] == "0" or len(digits) > MAX_DIGITS:
            return finished(by_digit(digits))
        if len(digits) < 3 or word_before(found) == wording.words["minus"]:
            return digits
        if kind is None:
            is_plural = (
                wording.language != "de" and re.match(r" (?:[a-z]{3,}s|of)\b", after) and not _NOT_PLURAL.match(after)
            )
            is_amount = is_plural or counted_noun(found, wording) or digits.endswith("000")
            is_code = not is_amount and (len(digits) >= FEWEST_UNNAMED_DIGITS or digits in SHORT_NUMBERS)
            kind = "code" if is_code else "amount"
        return finished(by_digit(digits)) if kind == "code" else digits

    return re.sub(rf"{START}[0-9]{{2,}}(?!\w){END}", read, text)
