"""Amounts, addresses and long numbers as a person reads them."""

import re

CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
TITLES = {"Dr": "Doctor", "Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Prof": "Professor"}
IN_ADDRESSES = {".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore"}


def in_spoken_english(text: str) -> str:
    text = re.sub(r"(?:https?://|www\.)[^\s<>]*[\w/]|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", _address, text)
    text = re.sub(r"(?<!\w)-(?=[$€£]\d)", "minus ", text)
    text = re.sub(
        r"([$€£]) ?(\d+(?:,\d{3})*)(?:\.(\d+))?((?i:bn|[kmb])\b| (?:thousand|million|billion)\b)?", _amount, text
    )
    text = re.sub(r"\b(Dr|Mrs?|Ms|Prof)\. (?=[A-Z])", lambda title: TITLES[title[1]] + " ", text)
    text = re.sub(r"#(?=\d)", "number ", text)
    phone = r"\+\d[\d -]{6,18}\d|\(\d{3}\) ?\d{3}[ -]\d{4}|\d{3}[-.]\d{3}[-.]\d{4}|\d{3}-\d{4}|\d{4}(?:[ -]\d{4}){2,3}"
    # A long number with no commas is a reference, unless a unit follows it.
    reference = r"(?:\d{5,}|0\d{2,})(?! (?:dollars|euros|pounds|points|miles|people))"
    return re.sub(rf"(?<![\w.,])(?:{phone}|{reference})(?!\w|[.,]\d)", _digit_by_digit, text)


def _address(found: re.Match[str]) -> str:
    address = re.sub(r"^https?://|^www\.|(?<=//)www\.|[?#].*", "", found[0]).rstrip("/")
    return re.sub(r"[./@_-]", lambda mark: f" {IN_ADDRESSES[mark[0]]} ", address)


def _amount(found: re.Match[str]) -> str:
    (unit, cent, cents), whole, fraction, scale = CURRENCIES[found[1]], found[2], found[3] or "", found[4]
    if scale or len(fraction) > 2:
        scale = (scale or "").strip().lower()
        return f"{whole}{'.' if fraction else ''}{fraction} {SCALES.get(scale, scale)} {unit}s"
    small = int(fraction.ljust(2, "0"))
    parts = [f"{whole} {unit}{'' if whole == '1' else 's'}"] if whole != "0" or not small else []
    return " and ".join(parts + ([f"{small} {cent if small == 1 else cents}"] if small else []))


def _digit_by_digit(found: re.Match[str]) -> str:
    # Groups of three, with a last group of four rather than a lone digit.
    groups = [part for group in re.findall(r"\d+", found[0]) for part in re.findall(r"\d{4}$|\d{1,3}", group)]
    return ("plus " if found[0][0] == "+" else "") + ", ".join(" ".join(group) for group in groups)
