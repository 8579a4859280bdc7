"""What leaves the machine: no library's telemetry, and no credential to a host that was not named."""

import asyncio
import os
import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from ringfence import RingfenceError
from ringfence_voice import place_call
from ringfence_voice.common.http_client import HttpFailure, fetch_json
from support import RINGFENCE, clip

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "HF_XET_TELEMETRY_ENABLED")
# It stops before ONNX Runtime loads unless that is safe, so that even a failing test reports nothing.
AGENT = """
import os, sys
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
import onnxruntime, piper
from huggingface_hub import constants
assert constants.HF_HUB_DISABLE_TELEMETRY and os.environ["HF_XET_TELEMETRY_ENABLED"] == "0"
from ringfence import Agent
agent = Agent(model=lambda conversation: "quiet")
"""
WAYS_IN = {
    "command": [RINGFENCE, "call", clip("question"), "--agent", "app.py"],
    "plugin": [sys.executable, "-m", "pytest", "-s", "test_app.py"],
    "library": [sys.executable, "-c", "import ringfence_voice.speech, app; print(app.agent.model([]))"],
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.slow
def test_telemetry_is_off_before_any_library_loads(tmp_path, way):
    (tmp_path / "app.py").write_text(AGENT)
    (tmp_path / "test_app.py").write_text("import app\ndef test_it(dial): print(dial(app.agent).type('hi').reply)")
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    done = subprocess.run(WAYS_IN[way], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "quiet" in done.stdout) == (0, True), done


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_credential_follows_no_redirect(status):
    async def redirect(request):
        seen.append((request.path, "Authorization" in request.headers))
        return web.Response(status=status, headers={"Location": "/elsewhere"})

    seen = []
    async with RawTestServer(redirect) as server:
        url = f"http://127.0.0.1:{server.port}"
        with pytest.raises(HttpFailure, match=f"HTTP {status}"):
            await fetch_json("POST", f"{url}/calls", 20, auth=("account", "token"))
        with pytest.raises(RingfenceError, match=f"HTTP {status}"):
            await asyncio.to_thread(place_call, "+15550123", server=url, api_key="key")
    assert seen == [("/calls", True)] * 2


@pytest.mark.parametrize(
    ("key", "body", "cause"),
    [
        ("hunter2\n", "{}", "a character"),
        ("hunter2é", "{}", "a character"),
        ("k", "[]", "not a JSON"),
        ("k", "{}", "call_id"),
    ],
)
async def test_a_bad_key_or_answer_is_named_and_the_key_is_not_shown(key, body, cause):
    async def answer(request):
        return web.Response(text=body)

    async with RawTestServer(answer) as server:
        with pytest.raises(RingfenceError, match=cause) as refusal:
            await asyncio.to_thread(place_call, "+15550123", server=f"http://127.0.0.1:{server.port}", api_key=key)
    assert "hunter2" not in str(refusal.value)
