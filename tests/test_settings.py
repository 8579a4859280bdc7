import os
import re
import subprocess
import sys
from ipaddress import ip_network
from pathlib import Path

import pytest

from ringfence import RingfenceError
from ringfence.store.location import locate_store
from ringfence_voice.call.settings import SpeechSettings
from ringfence_voice.common.downloads import cache_folder
from ringfence_voice.common.environment import VARIABLES
from ringfence_voice.server.settings import ServerSettings
from support import SCRIPTED, clip, ringfence

OFF = ["false", "FALSE", "0", "No", "off", "None", "null", "disabled", " false ", '"false"']
ON = ["true", "True", "1", "YES", "on", "enabled"]


def test_help_shows_every_variable_that_is_known_and_no_other():
    text = " ".join(ringfence("serve", "--help").stdout.partition("\n\n")[2].split())
    assert set(re.findall(r"([A-Z]+_[A-Z_]+)\]", text)) | {"RINGFENCE_CACHE"} == VARIABLES
    assert "--port … port to listen on, up to 65535; 0 picks a free one [default: 8000; RINGFENCE_PORT]" in text


def test_a_flag_beats_its_variable_even_when_it_is_empty(monkeypatch):
    variables = {"RINGFENCE_PORT": "1", "RINGFENCE_WORKERS": "2", "RINGFENCE_MAX_CALLS": "3", "RINGFENCE_SIP_PORT": ""}
    variables |= {"TWILIO_AUTH_TOKEN": "a", "PLIVO_AUTH_TOKEN": "b", "TELNYX_PUBLIC_KEY": "", "host": "x", "HOST": "x"}
    for name, value in (variables | {"RINGFENCE_ALLOW_PEERS": "10.1.2.3/8, ::1,"}).items():
        monkeypatch.setenv(name, value)
    read = ServerSettings.read({"port": "9", "max_calls": "", "workers": None, "twilio_auth_token": "c"})
    assert (read.port, read.workers, read.max_calls, read.sip_port, read.host) == (9, 2, None, None, "127.0.0.1")
    assert (read.twilio_auth_token, read.plivo_auth_token, read.telnyx_public_key) == ("c", "b", b"")
    assert read.allow_peers == (ip_network("10.0.0.0/8"), ip_network("::1"))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("TELNYX_PUBLIC_KEY", "hunter2"),
        ("TWILIO_ACCOUNT_SID", "AC1:hunter2"),
        ("RINGFENCE_SIP_USER", "shop:hunter2"),
        ("RINGFENCE_SIP_SERVER", "shop:hunter2@pbx"),
        ("RINGFENCE_OTLP_URL", "http://collector?key=hunter2"),
        ("RINGFENCE_ICE_SERVERS", "tunr:shop:hunter2@relay"),
        ("RINGFENCE_PUBLIC_URL", "shop:hunter2@example.com"),
    ],
)
def test_a_wrong_secret_is_named_and_not_shown(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(RingfenceError) as refusal:
        ServerSettings.read({})
    assert variable.removeprefix("RINGFENCE_") in str(refusal.value).upper().replace("-", "_")
    assert "hunter2" not in f"{refusal.value} {refusal.value.__context__}"


def test_secrets_stay_out_of_the_repr():
    secrets = dict.fromkeys(["api_key", "twilio_auth_token", "plivo_auth_token", "turn_secret", "turn_password"], "s3c")
    assert "s3c" not in repr(ServerSettings.read(secrets))


@pytest.mark.parametrize("word", OFF + ON)
def test_a_word_for_on_or_off_is_never_a_path_or_a_credential(monkeypatch, word):
    readers = {
        "RINGFENCE_STORE": lambda: locate_store(None),
        "RINGFENCE_CACHE": cache_folder,
        "RINGFENCE_RECORD": lambda: SpeechSettings.read({}).record,
    } | dict.fromkeys(["TWILIO_AUTH_TOKEN", "PLIVO_AUTH_TOKEN", "RINGFENCE_API_KEY"], lambda: ServerSettings.read({}))
    for variable, read in readers.items():
        with monkeypatch.context() as patch:
            patch.setenv(variable, word)
            if variable == "RINGFENCE_RECORD" and word in OFF:
                assert read() is None
            else:
                with pytest.raises(RingfenceError, match=f"{variable} cannot be"):
                    read()


def test_a_folder_of_such_a_name_can_still_be_asked_for():
    folders = [SpeechSettings.read({"record": text}).record for text in ("./false", "~/calls")]
    assert folders == [Path("false"), Path.home() / "calls"]


@pytest.mark.slow
def test_error_messages_are_logged_only_on_request(tmp_path, write_agent):
    agent = write_agent("""
    def guard(user, messages, channel):
        raise ValueError("quoted".upper())
    agent = Agent(model=str, pre_processors=[PreProcessor(name="guard", execute=guard)])
    """)

    def log(variable, *flags):
        return ringfence(
            "call", clip("question"), "--agent", agent, *flags, RINGFENCE_LOG_ERROR_MESSAGES=variable
        ).stderr

    logs = [log("", "--log-error-messages"), log("Yes"), log("true", "--no-log-error-messages")]
    assert [("ValueError" in each, "QUOTED" in each) for each in logs] == [(True, True), (True, True), (True, False)]
    assert "RINGFENCE_LOG_ERROR_MESSAGES cannot be 'ture'" in log("ture")


@pytest.mark.parametrize(
    "command",
    [
        ["--help"],
        ["logs", "--agent", SCRIPTED],
        ["test", "preprocessor", "--agent", SCRIPTED, "--name", "flaky-guard", "--input", '{"message": "hi"}'],
    ],
    ids=lambda command: command[0],
)
def test_quick_commands_load_no_settings_that_they_do_not_use(command):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from ringfence_voice.cli import main; "
    program = [sys.executable, "-c", code + "sys.exit(main())", *command]
    loaded = subprocess.check_output(program, text=True, env=os.environ | {"RINGFENCE_PORT": "9"}).split()
    assert {"pydantic_settings", "numpy", "ringfence_voice.cli.parser"} & set(loaded) == {"ringfence_voice.cli.parser"}
