"""Web and e-mail addresses."""

import re

from ..wording import Wording
from .figures import by_digit
from .finished import MASKED, finished
from .lexicon import MARKS

_LETTER = rf"[\w{MASKED}-]"
_DOMAINS = "com|org|net|gov|edu|io|app|info|uk|ca|au|eu|de|fr|es|mx|br|pt|example"
_ADDRESS = re.compile(
    rf"(?:https?://|www\.)[^\s<>*`]{{0,2000}}[\w/{MASKED}]"
    rf"|(?<![\w.+{MASKED}-])[\w.+{MASKED}-]{{1,200}}@{_LETTER}{{1,200}}(?:\.{_LETTER}{{1,200}}){{1,8}}"
    rf"|(?<![\w.@{MASKED}-])(?:{_LETTER}{{1,200}}\.){{1,8}}(?:{_DOMAINS})\b(?:/[\w/.-]{{0,200}}[\w/])?"
)


def read_addresses(text: str, wording: Wording) -> str:
    def read(found: re.Match[str]) -> str:
        address = re.sub(r"^(?:https?://)?(?:www\.)?|[?#].*", "", found[0]).strip("/_")
        address = re.sub(r"[./@_+-]", lambda mark: f" {wording.words[MARKS[mark[0]]]} ", address)
        address = re.sub(r"[0-9]{3,}|0[0-9]", lambda digits: f" {by_digit(digits[0])} ", address)
        return finished(re.sub(rf"[^\w\s,{MASKED}]", " ", address).strip())

    return _ADDRESS.sub(read, text)
