"""Symbols that stand for words. `*` and `#` are keys only where they are not Markdown."""

import re

from ..wording import Wording, any_of
from .context import text_after, word_before, words_before
from .figures import by_digit
from .finished import MASKED, finished
from .lexicon import spelled

_TIMES = "\u00d7"
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])((?:[^*\n]| \* ){1,240}?)(?<=\S)\1(?![\w*])")
_HIDDEN_DIGITS = re.compile(r"(?<![\w*•])(?:[*•xX]{2,12}[ -]){0,3}(?:[*•xX]{3,12}[ -]?|[*•]{2}-)([0-9]{2,4})(?![\w*])")
_KEYS = re.compile(r"(?<![\w*#])(?:\*?[0-9]{0,20}[*#]){1,6}[0-9]{0,20}(?![\w*#]|[.,][0-9])")


def read_keys(text: str, wording: Wording) -> str:
    words = wording.words

    def hidden(found: re.Match[str]) -> str:
        stem = max(words["ending"].split(), key=len)[:3].lower()
        is_named = any(word.startswith(stem) for word in words_before(found)[:2])
        return finished(f"{'' if is_named else words['ending']} {by_digit(found[1])}")

    def keys(found: re.Match[str]) -> str:
        written, after = found[0], text_after(found)
        before = next((word for word in words_before(found) if word not in wording.links), "")
        is_keyed = before in wording.key_verbs
        is_explained = "".join(re.findall(r"^\W{1,3}(\w+)", after)) in wording.after_keys
        is_first = not found.string[max(found.start() - 8, 0) : found.start()].rpartition("\n")[2].strip()
        is_attached = bool(re.match(r"[^\s(\[\"'`“‘«]", found.string[max(found.start() - 1, 0) : found.start()]))
        if re.fullmatch("#[0-9]+", written) and not (is_keyed and before != "then"):
            return f"{'' if word_before(found) == words['number'].lower() else words['number']} {written[1:]}"
        is_doubled = re.fullmatch(r"\*\*+[0-9]*|[0-9]*\*\*+", written) or (written[:2] == "##" and not is_keyed)
        if is_doubled or (is_attached and written[0] == "*"):
            return written  # Markdown, or a footnote's mark
        if re.fullmatch(r"[0-9]+\*", written) and not is_keyed:
            return written
        if len(written) == 1 and is_first and after[:1] == " " and not is_explained:
            return written
        if written == "#" and (word_before(found) in wording.labels | wording.codes or re.match(" [0-9]", after)):
            return words["pound" if is_keyed else "number"]
        parts = re.findall("[0-9]+|.", written)
        return finished(
            " ".join({"*": words["star"], "#": words["pound"]}.get(each) or by_digit(each) for each in parts)
        )

    text = re.sub(r"\*\*([*#])\*\*", r"\1", _HIDDEN_DIGITS.sub(hidden, text))
    text = _EMPHASIS.sub(r"\2", text)
    text = re.sub(r"(?<![\w*#])([0-9][0-9.,]{0,20}) ?\* ?(?=[$€£]?[0-9]+(?![0-9]*[*#]))", rf"\1 {_TIMES} ", text)
    if wording.language == "en":
        text = re.sub(r"\b([A-G])#(?!\w)", r"\1 sharp", text)
    text = re.sub(r"(?<=[^\W\d])#(?=[0-9])", " #", text)
    text = _KEYS.sub(keys, text)
    return re.sub(r"(?<!\w)#(?=[A-Z-]{0,20}[0-9])", words["number"] + " ", text)


def read_symbols(text: str, wording: Wording) -> str:
    words, near_number = wording.words, rf"[0-9{MASKED}]"

    def symbol(found: re.Match[str]) -> str:
        before, after = found.string[max(found.start() - 1, 0) : found.start()], text_after(found)
        is_compared = re.match(rf" ?(?:{words['minus']} )?{near_number}", after)
        if found[0] == "~" and not is_compared:
            return " "
        if found[0] in "<>" and not is_compared:  # a path through menus, or brackets
            if before != " " or after[:1] != " ":
                return " "
            if re.match(" [A-Z][a-z]", after):
                return ", "
        return f" {wording.symbols[found[0]]} "

    text = re.sub(
        r"\b[A-Z]{1,2}&[A-Z]\b", lambda found: re.sub(r"\w+", lambda each: spelled(each[0], None), found[0]), text
    )
    text = re.sub(r"(?<=\w) ?\^ ?(?=[0-9])", f" {words['power']} ", text)
    text = re.sub(r"(?<=[^\W\d_]{2})/(?=[^\W\d_]{2})", f" {words['or']} ", text)
    return re.sub(any_of(wording.symbols), symbol, text)
