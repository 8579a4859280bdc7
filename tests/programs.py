"""Running Debian's programs as peers, on loopback, from the configurations that we ship."""

import contextlib
import os
import signal
import subprocess

from support import ROOT, system_program


def shipped(name, folder, replacements):
    """A file from deploy/, with its example addresses and paths replaced."""
    text = (ROOT / "deploy" / name).read_text()
    for example, ours in replacements.items():
        assert example in text, example
        text = text.replace(example, str(ours))
    (folder / name).write_text(text)
    return folder / name


@contextlib.contextmanager
def running(folder, program, *arguments):
    with (log := folder / f"{os.path.basename(program)}.log").open("w") as output:
        command = [system_program(program), *map(str, arguments)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=folder, process_group=0
        )
    process.log = log
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def kamailio(folder, configuration, options=("-T", "-m", "16")):
    return running(folder, "kamailio", "-f", configuration, "-DD", "-E", "-n", 1, *options, "-Y", folder, "-w", folder)
