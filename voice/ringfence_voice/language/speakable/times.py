"""Times of day."""

import re

from ..wording import Wording
from .context import word_before
from .figures import DASH, DOT, START, in_words
from .finished import finished

_HOUR, _MINUTE = "(?:2[0-4]|[01]?[0-9])", "[0-5][0-9]"
_HALF = rf"(?:[AP]M\b|[ap]m\b|[AaPp]\. ?[Mm]\b{DOT})"
_GERMAN_HALF = r"[AP]M\b"  # since "am" is a word
_HOURS_WORD = r"(?:Uhr|horas|heures|hrs|hs|h)\b"
EVENING_FROM = 8


def read_times(text: str, wording: Wording) -> str:
    half = _GERMAN_HALF if wording.language == "de" else _HALF

    def read(found: re.Match[str]) -> str:
        hour, minute, seconds = int(found["hour"]), int(found["minute"] or 0), int(found["second"] or 0)
        half_of_day = found["half"][0].upper() if found["half"] and 0 < hour <= 12 else ""
        is_open = bool(
            re.match(rf" {wording.words['to']} [0-9:]+ ?{half}", found.string[found.end() : found.end() + 16])
        )
        said = (
            _english(hour, minute, half_of_day, is_open)
            if wording.language == "en"
            else _other(hour, minute, half_of_day, wording)
        )
        said += f" {wording.words['and']} {seconds} {wording.words['seconds']}" if seconds else ""
        return finished(said)

    def joined(found: re.Match[str]) -> str:
        return f"{found[1]} {wording.words['and' if word_before(found) == wording.words['between'] else 'to']} "

    plain = rf"{_HOUR}:{_MINUTE}(?: ?{half})?|{_HOUR} ?(?:{half}|Uhr)|{_HOUR}h(?:{_MINUTE})?\b|\bnoon|\bmidnight"
    text = re.sub(rf"{START}({plain}) ?{DASH} ?(?={_HOUR}(?![0-9])|noon|midnight)", joined, text)
    text = re.sub(rf"{START}(?<!-)({_HOUR}) ?{DASH} ?(?={plain})", joined, text)
    marks = rf":|\.(?={_MINUTE} ?(?:{half}|Uhr))" + ("| ?h ?" if wording.language in ("fr", "pt") else "")
    pattern = (
        rf"{START}(?<![0-9]:)(?P<hour>{_HOUR})(?:(?:{marks})(?P<minute>{_MINUTE})(?::(?P<second>{_MINUTE}))?"
        rf"(?![0-9]|:[0-9])|(?= ?(?:{half}|Uhr\b)))(?: ?(?P<half>{half})| ?{_HOURS_WORD}| o['’]clock)?"
    )
    text = re.sub(pattern, read, text)
    return re.sub(r"(?<=[0-9]):(?=[0-9])", f" {wording.words['to']} ", text)  # a ratio


def _english(hour: int, minute: int, half: str, is_open: bool) -> str:
    """`is_open` at the start of "9:00 to 5:00 PM"."""
    if hour in (0, 24) and not minute:
        return "midnight"
    if hour == 0 or 12 < hour < 24:
        hour, half = hour % 12 or 12, "P" if hour else "A"
    minutes = f" oh {minute}" if 0 < minute < 10 else f" {minute}" if minute else ""
    return (
        f"{hour}{minutes} {half}M" if half else f"{hour}{minutes or ('' if is_open else ' o’clock')}".replace("’", "'")
    )


def _other(hour: int, minute: int, half: str, wording: Wording) -> str:
    formats, period = wording.formats, ""
    if half and "morning" in formats:
        is_night = (half == "P" and EVENING_FROM <= hour < 12) or (half, hour) == ("A", 12)
        period = formats["night" if is_night else "morning" if half == "A" else "afternoon"]
    elif half:
        hour = hour % 12 + 12 * (half == "P")
    hours = in_words(hour, wording, "cardinal-masculine" if wording.language == "de" else "cardinal-feminine")
    said = formats["time" if minute else "hour"].format(hour=hours, minute=in_words(minute, wording))
    said = re.sub(r"\b(hora|heure)s\b", r"\1", said) if hour < 2 else said
    return period.format(time=said if minute else hours) if period else said
