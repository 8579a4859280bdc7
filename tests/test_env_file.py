"""Scripts find the store and the server where commands do."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ringfence import Agent, Data, RingfenceError, open_store
from ringfence.common.env_file import setting
from ringfence_voice import place_call


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RINGFENCE_STORE")
    return tmp_path / ".env"


async def test_open_store_and_invoke_use_its_store(env_file):
    env_file.write_text("RINGFENCE_STORE=named.db\nTHEIR_OWN=1")
    agent = Agent(model=lambda _: Data.get("notes")[0].data["text"])
    with open_store(agent):
        Data.create("notes", {"text": "Found."})
    assert (await agent.invoke("Hello")).text == "Found."
    assert [path.name for path in env_file.parent.rglob("*.db")] == ["named.db"]
    assert not {"RINGFENCE_STORE", "THEIR_OWN"} & os.environ.keys()


def test_place_call_uses_its_port_and_key(env_file):
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(201)
            self.end_headers()
            self.wfile.write(json.dumps({"call_id": self.headers["Authorization"]}).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        env_file.write_text(f"RINGFENCE_PORT={server.server_port}\nRINGFENCE_API_KEY=from-the-file")
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert place_call("+15550123") == "Bearer from-the-file"


def test_the_environment_beats_it(env_file, monkeypatch):
    env_file.write_text("RINGFENCE_STORE=file.db")
    monkeypatch.setenv("RINGFENCE_STORE", "environment.db")
    assert setting("RINGFENCE_STORE") == "environment.db"


def test_a_bad_line_stops_a_script_only_if_the_file_has_the_setting(env_file):
    env_file.write_text("PASSED_ON_BY_COMPOSE")
    assert setting("RINGFENCE_STORE") is None
    env_file.write_text("RINGFENCE_STORE named.db")
    with pytest.raises(RingfenceError, match="line 1"):
        setting("RINGFENCE_STORE")
