"""Abbreviations, some of which depend on their neighbours: "St. Mary's is on Elm St." """

import re

from ..wording import Wording, any_of
from .figures import DOT

_CAPITAL = "[A-ZÀ-Þ]"


def read_abbreviations(text: str, wording: Wording) -> str:
    def anywhere(found: re.Match[str]) -> str:
        written, table = found[0], wording.abbreviations
        if (said := table.get(written) or table.get(written[0].lower() + written[1:])) is None:
            return written
        return said + ("." if written[-1] == "." and found.end() == len(text) else " " * (written[-1] == "/"))

    def after_name(found: re.Match[str]) -> str:
        name, short = found["name"], found["short"]
        leads_name = short in wording.titles and re.match(rf" {_CAPITAL}[a-z]", text[found.end() : found.end() + 3])
        if short in wording.titles and (name.lower() in wording.openers or (leads_name and not found["house"])):
            return found[0]
        return f"{found['house'] or ''}{found['name']} {wording.after_names[short]}"

    numbered = {short.lower(): name for short, name in wording.before_numbers.items()}
    text = re.sub(
        rf"(?<![\w.])(?<![0-9] )(?:(?i:{any_of(numbered.keys() - {'no', 'nos'})})\.?|Nos?\.) ?(?=#?[0-9])",
        lambda found: numbered.get(short := found[0].rstrip(". ").lower(), short) + " ",
        text,
    )
    text = re.sub(rf"(?<![\w/.])(?i:{any_of(wording.abbreviations)})(?:(?<=/)(?= )|(?![\w/]))", anywhere, text)
    text = re.sub(
        rf"\b(?P<house>[0-9]{{1,6}} (?:[NSEW]\.? )?)?(?P<name>{_CAPITAL}[a-z]{{1,30}},?|[0-9]{{1,3}}(?:st|nd|rd|th)) "
        rf"(?P<short>{any_of(wording.after_names)})(?![\w-]){DOT}",
        after_name,
        text,
    )
    titles = rf"(?<![\w.])({any_of(wording.titles)})(?:\.|(?<=\w\w)) (?={_CAPITAL}|[^\x00-\uffff])"
    return re.sub(titles, lambda found: wording.titles[found[1]] + " ", text)
