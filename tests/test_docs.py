import re

import pytest

from ringfence import Call
from ringfence_voice import Expect
from ringfence_voice.language.answers import read_answer, value_of, written
from ringfence_voice.language.speakable import speakable
from support import FIXTURES, ROOT

MARKDOWN = sorted([*ROOT.glob("*.md"), *ROOT.glob("[!.]*/**/*.md")])
PAGES_WITH_PROGRAMS = """agents answers calls guards languages models records redaction speaking speech speech-services
    store text tools transfers vocabulary""".split()


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_testing_guide_passes_on_the_readmes_agent(pytester):
    pytester.makepyfile(app=examples_in("README.md")[0], test_guide="\n".join(examples_in("docs/testing.md")))
    (pytester.path / "audio_fixtures").symlink_to(FIXTURES)
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


@pytest.mark.parametrize("page", PAGES_WITH_PROGRAMS)
def test_other_examples_define_what_they_show(page):
    assert examples_in(f"docs/{page}.md")
    for example in examples_in(f"docs/{page}.md"):
        exec(example, names := {})
        assert names.keys() & {"agent", "ears", "vad", "entry", "on_call_start"}


def test_the_pin_example_keeps_the_pin_from_the_model(dial, write_agent):
    (example,) = [each for each in examples_in("docs/calls.md") if "private_entry" in each]
    call = dial(write_agent(example))
    call.press("4821")
    call.type("Hello")
    assert (call.audible, "4821" in str(call.model_requests)) == ("Please enter your PIN. Thank you. Noted.", False)


def test_replies_are_read_out_as_the_table_shows():
    rows = re.findall(r"^\| `([^`]+)` \| (.+) \|$", (ROOT / "docs/speaking.md").read_text(), re.MULTILINE)
    assert len(rows) > 10
    assert [(text, speakable(text, "en")) for text, _ in rows] == rows


def test_answers_are_heard_as_the_tables_show():
    def heard(speech, expect):
        text = written(re.sub("[,:]", "", speech.lower()).replace("-", " "), "en", expect)
        return answer.text if (answer := read_answer(expect, text)) else text

    page, asked = (ROOT / "docs/answers.md").read_text(), []
    call = Call("id", None, None, {}, asked.append)
    expected = re.findall(r'^\| `(expect_.+)` \| "(.+)" \| `(.+)` \| `(.+)` \|$', page, re.MULTILINE)
    for method, speech, text, value in expected:
        eval(f"call.{method}", {"call": call})
        assert (heard(speech, asked[-1]), value_of(text, asked[-1])) == (text, value)
    plain = re.findall(r'^\| "(.+)" \| `(.+)` \|$', page, re.MULTILINE)
    assert [(speech, heard(speech, Expect())) for speech, _ in plain] == plain
    assert min(len(expected), len(plain)) > 4


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(page):
    """Each link within the project, as the file that it names and its anchor."""
    links = (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in links]


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = links_in(page)
    assert [target for target, _ in links if not target.exists()] == []
    assert [f"{target.name}#{anchor}" for target, anchor in links if anchor and anchor not in anchors_of(target)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {*ROOT.glob("docs/**/*.md")} - {target for target, _ in links_in(index)} == {index}


def test_each_statement_of_the_spec_names_a_test_that_exists():
    rows = [row for row in (ROOT / "docs/spec.md").read_text().splitlines() if re.match(r"\| (?!The page)", row)]
    named = [re.findall(r"`(test_\w+)`", row) for row in rows]
    sources = "".join(path.read_text() for path in ROOT.glob("tests/test_*.py"))
    assert (all(named), [name for names in named for name in names if f"def {name}(" not in sources]) == (True, [])
