import re

import pytest

from support import FIXTURES, ROOT


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_testing_guide_passes_on_the_readmes_agent(pytester):
    pytester.makepyfile(app=examples_in("README.md")[0], test_guide="\n".join(examples_in("docs/testing.md")))
    (pytester.path / "audio_fixtures").symlink_to(FIXTURES)
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


@pytest.mark.parametrize("page", ["agents", "records", "speech", "speech-services", "store", "text", "vocabulary"])
def test_other_examples_define_what_they_show(page):
    for example in examples_in(f"docs/{page}.md"):
        exec(example, names := {})
        assert names.keys() & {"agent", "quiet", "ears", "vad", "known_trouble", "entry"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_each_statement_of_the_spec_names_a_test_that_exists():
    rows = [row for row in (ROOT / "docs/spec.md").read_text().splitlines() if re.match(r"\| (?!The page)", row)]
    named = [re.findall(r"`(test_\w+)`", row) for row in rows]
    sources = "".join(path.read_text() for path in ROOT.glob("tests/test_*.py"))
    assert (all(named), [name for names in named for name in names if f"def {name}(" not in sources]) == (True, [])
