"""client.js as other sites use it."""

import re
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from playwright.sync_api import expect

from chromium import button, chromium, microphone_file
from support import APOLOGY, ROOT, Server, system_program

pytestmark = pytest.mark.peers
KEY = "k" * 20
WEB = ROOT / "voice/ringfence_voice/server/web"
TYPESCRIPT = "typescript@5.9.3"


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/web-client.md").read_text(), re.DOTALL)


def test_the_types_are_those_of_the_module_and_fit_the_guide(tmp_path):
    """If they differ, copy the file that the message names over client.d.ts."""
    (tmp_path / "client.js").write_text((WEB / "client.js").read_text())
    (tmp_path / "guide.js").write_text(examples("js")[0].replace("https://voice.example.com/static", "."))
    options = "--strict --allowJs --checkJs --declaration --emitDeclarationOnly --target es2022 --module es2022"
    compiler = [system_program("npm"), "exec", "--yes", "--package", TYPESCRIPT, "--", "tsc", *options.split()]
    result = subprocess.run([*compiler, "guide.js"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    assert (WEB / "client.d.ts").read_text() == (tmp_path / "client.d.ts").read_text(), tmp_path / "client.d.ts"


class Shop(SimpleHTTPRequestHandler):
    def do_POST(self):
        key = {"Authorization": f"Bearer {KEY}"}
        minted = httpx2.post(f"{self.server.voice}/webrtc/tokens", json={"user_id": "u7"}, headers=key)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(minted.json()["token"].encode())


@contextmanager
def shop(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Shop, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        site.url = f"http://127.0.0.1:{site.server_port}"
        try:
            yield site
        finally:
            site.shutdown()


def test_the_guides_call_button_works_on_another_origin(tmp_path):
    with (
        shop(tmp_path) as site,
        Server(tmp_path, "--allow-origins", site.url, RINGFENCE_API_KEY=KEY) as server,
        chromium(microphone_file(tmp_path, 1)) as page,
    ):
        site.voice = server.url
        (tmp_path / "index.html").write_text(examples("html")[0].replace("https://voice.example.com", server.url))
        page.goto(site.url)
        for _ in range(2):  # each call gets a token of its own
            button(page, "Call us").click()
            expect(button(page, "Hang up")).to_have_attribute("data-state", "connected")
            with page.expect_response(lambda response: response.request.method == "DELETE"):
                button(page, "Hang up").click()

        seen = page.evaluate(
            """async (server) => {
              const { Call } = await import(`${server}/static/client.js`);
              const next = (call, type) => new Promise((resolve) => call.on(type, resolve));
              const token = () => fetch("/call-token", { method: "POST" }).then((response) => response.text());
              const call = new Call({ server, token, microphone: false });
              const replies = [];
              call.on("reply", ({ reply, metadata }) => replies.push(metadata.user ?? reply));
              const receipts = Promise.all([call.type("who"), call.press("x"), call.type("outage")]);
              const connected = await call.connect();
              while (replies.length < 2) await next(call, "reply");
              call.hangUp();

              const refused = new Call({ token: "spent", microphone: false });
              const [{ error }, outcome] = await Promise.all([next(refused, "ended"), refused.connect()]);
              return [connected, await receipts, replies, await call.type("late"), outcome, error.code];
            }""",
            server.url,
        )
        assert seen == [True, [True, False, True], ["u7", APOLOGY], False, False, "wrong-key"]
