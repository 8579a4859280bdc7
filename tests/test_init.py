import re
import subprocess
import sys
import tomllib

import httpx2
import pytest

from support import ROOT, Server, ringfence


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_it_never_overwrites(tmp_path):
    (tmp_path / ".env").write_text("MINE=1")
    done = ringfence("init", cwd=tmp_path)
    assert (done.returncode, "Kept your .env" in done.stdout, "cd " in done.stdout) == (0, True, False), done.stderr
    assert (contents(tmp_path)[".env"], len(contents(tmp_path))) == ("MINE=1", 4)

    (tmp_path / "app.py").unlink()
    before, done = contents(tmp_path), ringfence("init", cwd=tmp_path)
    assert (done.returncode, "already test_app.py" in done.stderr, contents(tmp_path)) == (1, True, before)
    assert "Cannot write in" in ringfence("init", tmp_path / ".env/inside").stderr


@pytest.mark.peers
def test_what_it_writes_passes_its_own_test_and_serves(tmp_path, monkeypatch):
    folder = tmp_path / "my línea"
    assert f"cd '{folder}'" in ringfence("init", folder).stdout
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    monkeypatch.chdir(folder)
    # As after a plain install, where the caller has the default voice.
    without_piper = "import sys, pytest; sys.modules['piper'] = None; sys.exit(pytest.main())"
    done = subprocess.run([sys.executable, "-c", without_piper], capture_output=True, text=True, timeout=600)
    assert (done.returncode, "3 passed" in done.stdout) == (0, True), done.stdout

    assert "You said: hello" in ringfence("chat", "-m", "hello").stdout  # which finds the agent through .env
    with Server(tmp_path, agent="app.py:agent") as server:
        reply = httpx2.post(f"{server.url}/chat/generate", json={"message": "a refund"}, trust_env=False, timeout=60)
    assert reply.json()["text"] == "Please tell me your six digit order number."

    settings = (folder / ".env").read_text().replace("\n# RINGFENCE_", "\nRINGFENCE_")
    (folder / ".env").write_text(settings)
    assert ringfence("--version").returncode == 0  # each commented name is a real setting


@pytest.mark.parametrize("package", ["core", "voice"])
def test_advice_on_an_extra_names_a_real_one_and_needs_no_clone(package):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    source = "".join(path.read_text() for path in (ROOT / package).rglob("*.py"))
    advised = set(re.findall(r"pip install '(.+?)'", source))
    assert advised
    assert advised <= {f"ringfence[{extra}]" for extra in extras}
