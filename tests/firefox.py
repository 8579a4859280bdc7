"""Debian's Firefox, headless, driven over WebDriver BiDi. Start it only in a namespace with no way out."""

import contextlib
import itertools
import json
import re
import time

from websockets.sync.client import connect

from programs import running

PREFERENCES = {
    "media.navigator.permission.disabled": True,
    "media.navigator.streams.fake": True,
    "media.cubeb.force_mock_context": True,  # with no sound card, no AudioContext would run
    "media.autoplay.default": 0,
    "media.devices.insecure.enabled": True,  # the namespaces have no certificates
    "media.getusermedia.insecure.enabled": True,
    "network.proxy.type": 0,
    "network.dns.disabled": True,
}


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()
        self._ask("session.new", capabilities={})
        self._context = self._ask("browsingContext.create", type="tab")["context"]

    def _ask(self, method, **parameters):
        self._socket.send(json.dumps({"id": (number := next(self._numbers)), "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv(60))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, script):
        target = {"context": self._context}
        outcome = self._ask("script.evaluate", expression=script, target=target, awaitPromise=True, userActivation=True)
        assert outcome["type"] == "success", outcome
        return outcome["result"].get("value")

    def wait_for_text(self, text):
        _wait_for(lambda: self.evaluate("document.body.innerText"), re.escape(text))


def _wait_for(read, pattern):
    deadline = time.monotonic() + 60
    while not (found := re.search(pattern, text := read())):
        assert time.monotonic() < deadline, text
        time.sleep(0.1)
    return found[0]


@contextlib.contextmanager
def firefox(folder):
    (profile := folder / "profile").mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    with running(folder, "firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port", 0) as process:
        address = _wait_for(process.log.read_text, r"ws://\S+(?=\n)")
        with connect(f"{address}/session", proxy=None) as socket:
            yield Tab(socket)
