import re

import pytest

from support import FIXTURES, ROOT


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_testing_guide_passes_on_the_readmes_agent(pytester):
    pytester.makepyfile(app=examples_in("README.md")[0], test_guide="\n".join(examples_in("docs/testing.md")))
    (pytester.path / "audio_fixtures").symlink_to(FIXTURES)
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


@pytest.mark.parametrize("page", ["docs/agents.md", "docs/speech.md"])
def test_other_examples_define_what_they_show(page):
    for example in examples_in(page):
        exec(example, names := {})
        assert names.keys() & {"agent", "quiet", "ears"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
