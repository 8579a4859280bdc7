"""Metrics, spans, logs, `doctor`, and where settings come from."""

import json
import re

import aiohttp
import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from carrier import CREDENTIALS, TOKEN, phone
from support import ROOT, SCRIPTED, Server, free_port, ringfence, until

pytestmark = pytest.mark.slow
KEY = "a-key-of-sixteen-characters"


async def test_metrics_spans_and_logs_tell_of_a_call_but_not_its_words(tmp_path):
    exports, port = [], free_port()

    async def collect(request):
        exports.append(await request.read())
        return web.Response()

    await (collector := web.ServerRunner(web.Server(collect))).setup()
    await web.TCPSite(collector, "127.0.0.1", port).start()
    options = ("--log-format", "json", "--log-level", "debug", "--otlp-url", f"http://127.0.0.1:{port}")
    with Server(tmp_path, *options, RINGFENCE_API_KEY=KEY, OTEL_BSP_SCHEDULE_DELAY="100", **CREDENTIALS) as server:
        async with phone(server) as call:
            for number, clip in enumerate(("question", "outage"), 1):
                await call.say(clip)
                await until(lambda number=number: call.marks == number)
            text = await (
                await call.http.get(server.url + "/metrics", headers={"Authorization": f"Bearer {KEY}"})
            ).text()
            await until(lambda: b"failed" in b"".join(exports))
    await collector.cleanup()

    samples = {
        (s.name, *s.labels.values()): s.value for each in text_string_to_metric_families(text) for s in each.samples
    }
    assert samples["ringfence_calls_total", "twilio"] == samples["ringfence_turns_total", "voice", "failed"] == 1
    closed = [
        samples["ringfence_fail_closed_total", "failedPreprocessor", name] for name in ("flaky-guard", "order-id-guard")
    ]
    assert (closed, samples["ringfence_wait_seconds_count", "model"]) == ([1, 0], 2)
    assert all(
        f"# TYPE {name} " in text for name in re.findall(r"ringfence_\w+", (ROOT / "deploy/alerts.yml").read_text())
    )

    entries = [json.loads(line) for line in server.log.splitlines()]
    (failure,) = [entry for entry in entries if entry["level"] == "error"]
    batches = (ExportTraceServiceRequest.FromString(each).resource_spans[0] for each in exports)
    spans = [span for batch in batches for span in batch.scope_spans[0].spans]
    assert [span.name for span in spans if span.status.code == 2] == ["preprocessor flaky-guard", "turn"]
    assert (failure["call_id"], failure["turn_id"] in str(spans[-1])) == (call.call_id, True)
    everything = f"{server.log} {text} {spans}"
    assert [secret for secret in ("tomorrow", "5550100", KEY, TOKEN) if secret in everything] == []


async def test_off_loopback_every_route_needs_a_credential(tmp_path):
    public = ("/healthz", "/livez")
    options = ("--public-url", "https://voice.example.com", "--audiosocket-port", "0")
    with Server(tmp_path, *options, RINGFENCE_API_KEY=KEY, **CREDENTIALS) as server:
        async with aiohttp.ClientSession(server.url) as http:
            paths = (await (await http.get("/openapi.json", headers={"Authorization": f"Bearer {KEY}"})).json())[
                "paths"
            ]
            routes = [(method, path) for path in paths for method in paths[path]] + [
                ("get", "/docs"),
                ("get", "/openapi.json"),
            ]
            statuses = {path: (await http.request(method, re.sub("{.*}", "x", path))).status for method, path in routes}
    expected = {path: 403 if path.startswith(("/twilio/", "/telnyx/", "/plivo/")) else 401 for path in statuses}
    assert (statuses, len(statuses) > 18) == (expected | dict.fromkeys(public, 200) | {"/webrtc/{secret}": 404}, True)


def test_doctor_passes_a_sound_set_up(tmp_path):
    port = free_port()
    result = ringfence(
        "doctor", "--port", port, "--public-url", f"http://127.0.0.1:{port}", RINGFENCE_API_KEY=KEY, cwd=tmp_path
    )
    assert (result.returncode, "FAIL" in result.stdout, "leads here" in result.stdout) == (0, False, True), result


def test_doctor_names_each_cure(server, write_agent):
    agent = write_agent(f"agent = Agent(model=OpenAIModel('m', base_url='http://127.0.0.1:{free_port()}/v1'))")
    options = [
        "--agent",
        agent,
        "--stt-model",
        "nowhere",
        "--voice",
        "nobody",
        "--public-url",
        f"http://127.0.0.1:{free_port()}",
    ]
    options += [
        "--store",
        f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db",
        "--port",
        free_port(),
        "--sip-port",
        server.port,
    ]
    result = ringfence("doctor", *options)
    failed = dict(re.findall(r"FAIL ([\w ]+): ((?:.|\n     )*)", result.stdout))
    cures = {
        "store": "--store",
        "model": "base_url",
        "recognizer": "--stt-model",
        "voice": "en-us",
        "ports": "--sip-port",
    }
    cures |= {"public URL": "proxy", "API key": ""}
    assert {
        name: cure for name, cure in cures.items() if name in failed and cure in failed[name]
    }.keys() == failed.keys(), result
    assert (result.returncode, len(failed) >= 6, "hunter2" in result.stdout) == (1, True, False)


def test_a_flag_beats_the_environment_which_beats_dotenv(tmp_path, write_agent):
    write_agent("agent = Agent(model=lambda _: env('A') + env('B'))")
    (tmp_path / ".env").write_bytes(
        b'\xef\xbb\xbfRINGFENCE_AGENT=app.py\r\n# note\r\nexport A="a$b " \r\nB = file\r\nRINGFENCE_LOG_LEVEL=bad'
    )
    assert (
        ringfence("chat", "-m", "hi", "--log-level", "error", cwd=tmp_path, B="environment").stdout
        == "agent: a$b environment\n"
    )


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ("RINGFENCE_MAX_CALS=3", "RINGFENCE_MAX_CALS is not a setting. Did you mean RINGFENCE_MAX_CALLS?"),
        ("A=1\nRINGFENCE_PORT 80", ".env, line 2"),
        ("RINGFENCE_WORKERS=0", "RINGFENCE_WORKERS cannot be '0'"),
        ("--allow-dial=1555", "--allow-dial cannot be"),
        ("--allow-peers=pbx", "--allow-peers cannot be"),
        ("--drain-seconds=nan", "--drain-seconds cannot be"),
        ("--sip-server=pbx", "--sip-server needs --sip-port"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(tmp_path, wrong, named):
    is_flag = wrong.startswith("--")
    (tmp_path / ".env").write_text("" if is_flag else wrong)
    result = ringfence("serve", SCRIPTED, *[wrong] * is_flag, cwd=tmp_path)
    assert (result.returncode, named in result.stderr) == (1, True), result.stderr
