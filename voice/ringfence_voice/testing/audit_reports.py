"""An audit's results as a table, as JUnit XML, and as a page with its audio inside."""

import base64
import tempfile
from collections import Counter
from html import escape
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from ..audio.files import write_audio
from ..audio.pcm import to_pcm, to_samples
from .audit import Case
from .faults import FAULTS
from .simulated_call import SimulatedCall
from .timeline import timeline

STYLE = """body{font:1rem/1.5 system-ui,sans-serif;max-width:60rem;margin:2rem auto;padding:0 1rem}
pre{overflow-x:auto;font-size:.85rem}details{border-top:1px solid #8884;padding:.4rem 0}summary{cursor:pointer}
.breach{color:#c62828}.breach,.untested{font-weight:600}audio{margin-top:.5rem;max-width:100%}"""


def table(cases: list[Case]) -> str:
    guards = [case for case in cases if case.kind == "preprocessor"]
    rows = [["preprocessor", *FAULTS]] if guards else [["The agent has no preprocessors."]]
    for name, group in groupby(guards, lambda case: case.name):
        rows.append([name, *(case.verdict for case in group)])
    widths = [max(6, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [""]
    lines += dict.fromkeys(f"preprocessor {case.name}: {case.note}" for case in guards if case.note)
    for case in cases:
        lines += [f"BREACH: {case.name}, {case.fault}: {breach}" for breach in case.breaches]
        if case.untested:
            lines.append(f"UNTESTED: {case.name}, {case.fault}: {case.untested}")
        elif case.kind == "postprocessor" and not case.breaches:
            lines.append(f"postprocessor {case.name}: {case.warning or 'if it fails, the reply is withheld.'}")
    verdicts = Counter(case.verdict for case in cases)
    untested = f", {verdicts['UNTESTED']} could not be tested" * bool(verdicts["UNTESTED"])
    return "\n".join([*lines, f"{len(cases)} cases, {verdicts['BREACH']} breached{untested}."])


def junit(cases: list[Case]) -> bytes:
    verdicts = Counter(case.verdict for case in cases)
    counts = {"tests": str(len(cases)), "failures": str(verdicts["BREACH"]), "errors": str(verdicts["UNTESTED"])}
    suite = Element("testsuite", counts, name="ringfence audit")
    for case in cases:
        test = SubElement(suite, "testcase", classname=f"{case.kind}.{case.name}", name=case.fault)
        test.set("time", f"{case.seconds:.2f}")
        if case.breaches:
            SubElement(test, "failure", message="; ".join(case.breaches)).text = _story(case)
        elif case.untested:
            SubElement(test, "error", message=f"could not be tested: {case.untested}").text = _story(case)
        elif case.warning or case.note:
            SubElement(test, "system-out").text = case.warning or case.note
    suites = Element("testsuites")
    suites.append(suite)
    return bytes(tostring(suites, "utf-8", xml_declaration=True))


def page(name: str, cases: list[Case]) -> bytes:
    sections = "".join(
        f"<details{' open' * (case.verdict != 'ok')}><summary class={case.verdict.lower()}>"
        f"{escape(case.name)}, {case.fault}: {escape('; '.join(case.breaches) or case.warning or case.verdict)}"
        "</summary>"
        f'<audio controls preload=none src="data:audio/mpeg;base64,{_sound(case.call)}"></audio>'
        f"<pre>{escape(_story(case))}</pre></details>"
        for case in cases
        if case.call
    )
    title = f"Ringfence audit: {escape(name)}"
    return (
        f'<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width">'
        f"<title>{title}</title><style>{STYLE}</style><h1>{title}</h1><pre>{escape(table(cases))}</pre>{sections}"
    ).encode()


def _story(case: Case) -> str:
    return timeline(case.call.events) if case.call else ""


def _sound(call: SimulatedCall) -> str:
    with tempfile.TemporaryDirectory() as folder:
        with write_audio(path := Path(folder) / "call.mp3", call.rate) as write:
            write(to_pcm(to_samples(call.caller_audio) + to_samples(call.agent_audio)))
        return base64.b64encode(path.read_bytes()).decode()
