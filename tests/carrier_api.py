"""A stand-in for the REST APIs by which the three carriers place calls."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl
from uuid import uuid4

ACCOUNTS = {
    "TWILIO_ACCOUNT_SID": "AC1",
    "TELNYX_API_KEY": "KEY1",
    "TELNYX_ACCOUNT_SID": "a-1",
    "TELNYX_APPLICATION_SID": "12",
    "PLIVO_AUTH_ID": "MA" + "1" * 18,
}
REFUSED = "+15550999"
REFUSALS = {
    "2010-04-01": {"code": 21211, "message": "Invalid number"},
    "v2": {"errors": [{"code": "10002", "title": "Bad request", "detail": "Invalid number"}]},
    "v1": {"api_id": "x", "error": "Invalid number"},
}


class CarrierApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        self.options = [f"--{name}-api-url={self.url}" for name in ("twilio", "telnyx", "plivo")]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def request_for(self, number):
        return next((each for each in reversed(self.requests) if each.to == number), None)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        body = json.loads(text) if "json" in self.headers["Content-Type"] else dict(parse_qsl(text))
        request = SimpleNamespace(
            path=self.path, login=self.headers["Authorization"], body=body, sid="CA" + uuid4().hex
        )
        request.to, request.caller = body.get("To") or body["to"], body.get("From") or body["from"]
        request.answer_url = body.get("Url") or body["answer_url"]
        request.status_url = body.get("StatusCallback") or body["hangup_url"]
        self.server.requests.append(request)
        version = self.path.split("/")[1]
        placed = {"2010-04-01": {"sid": request.sid}, "v2": {"status": "queued"}, "v1": {"request_uuid": "r"}}
        answer = json.dumps((REFUSALS if request.to == REFUSED else placed)[version]).encode()
        self.send_response(400 if request.to == REFUSED else 201)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
