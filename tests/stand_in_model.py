"""A Chat Completions server on loopback that streams what a test scripts, and keeps what it was sent.

It is as strict about a history as the strictest real ones.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import TypeAdapter

from ringfence.models.running import TRIAL_WORDS

STALL = object()  # in a script: send nothing more, and keep the connection open


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def words(*pieces):
    return [*(chunk(content=piece) for piece in pieces), chunk("stop")]


def tool_call(name, **arguments):
    call = {"index": 0, "id": "call_1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [chunk(tool_calls=[call]), chunk("tool_calls")]


def refusal_of(messages):
    """The rules of Gemma's and Mistral's templates, and of the servers that parse a history's arguments."""
    roles = "".join("c" if each.get("tool_calls") else each["role"][0] for each in messages)
    if not re.fullmatch("s?(u(ct+)*a)*u(ct+)*", roles):
        return f"roles must alternate: {roles}"
    if not all(each["content"] or each.get("tool_calls") or each["role"] == "tool" for each in messages):
        return "a message is empty"
    calls = [call for each in messages for call in each.get("tool_calls", ())]
    if [call["id"] for call in calls] != [each["tool_call_id"] for each in messages if each["role"] == "tool"]:
        return "each call needs its result"
    try:
        for call in calls:
            assert call["function"]["name"]
            TypeAdapter(dict).validate_json(call["function"]["arguments"])
    except (AssertionError, ValueError):
        return "a call needs a name, and a JSON object as its arguments"
    return None


class StandInModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.connections = [], set()
        self.script = []  # for each request: a list of chunks and of events to wait for, or an HTTP status
        self.trials, self.trial_script = [], []  # the same, for the requests that load and check a model
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.server.connections.add(self.client_address)
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_trial = request["messages"][-1]["content"] == TRIAL_WORDS
        kept, script = (server.trials, server.trial_script) if is_trial else (server.requests, server.script)
        server.latest = self
        kept.append(request)
        reply = script.pop(0) if script else words("Fine.")
        if problem := refusal_of(request["messages"]):
            return self.send_error(400, explain=problem)
        if isinstance(reply, int):
            return self.send_error(reply, explain="the server's own words")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for each in reply:
            if each is STALL:
                return self.rfile.read()
            if isinstance(each, threading.Event):
                each.wait(60)
            else:
                self._send_chunk(f"data: {json.dumps(each)}\n\n".encode())
        return self._send_chunk(b"")

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass
