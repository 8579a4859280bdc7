import pytest

from support import ringfence


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", "Привет"), ("latin-1", r"\u041f")])
def test_a_command_prints_letters_that_the_locale_lacks(write_agent, encoding, shown):
    agent = write_agent("agent = Agent(model=lambda _: 'Привет')")
    done = ringfence("chat", "-m", "hi", "--agent", agent, PYTHONIOENCODING=encoding)
    assert (done.returncode, shown in done.stdout) == (0, True), done.stderr
