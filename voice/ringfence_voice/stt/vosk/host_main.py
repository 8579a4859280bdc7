"""The Vosk host: it loads a model once, and forks a decoder process for each socket that it is handed.

It is run by path, imports nothing of Ringfence and starts no thread, so that it is small and safe to fork.
"""

import contextlib
import gc
import json
import os
import pickle
import signal
import socket
import sys
import time
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

FIRST_REQUEST_WITHIN_S = 5.0
DOWNLOADERS = ("requests", "tqdm")  # that Vosk imports, which would take a third as long as loading the model
models: dict[str, Any] = {}
children: set[int] = set()


def answer(link: BinaryIO, value: object) -> None:
    pickle.dump((value, time.process_time()), link)
    link.flush()


def load(folder: str) -> Any:
    sys.modules.update(dict.fromkeys(DOWNLOADERS, cast(Any, SimpleNamespace(tqdm=None))))
    import vosk

    vosk.SetLogLevel(-2)
    model = vosk.Model(folder)
    gc.freeze()  # or each fork's collector would touch, and so copy, shared pages
    return model


def decode(model: Any, link: BinaryIO) -> None:
    """Call a KaldiRecognizer's methods on request, until the link closes. An error ends the process."""
    import vosk

    recognizer = None
    answer(link, os.getpid())
    while True:
        match pickle.load(link):
            case "knows", word:
                answer(link, model.vosk_model_find_word(word) >= 0)
            case "begin", rate, readings, grammar:
                arguments = [json.dumps(grammar, ensure_ascii=False)] if grammar else []
                recognizer = vosk.KaldiRecognizer(model, rate, *arguments)
                recognizer.SetWords(True)
                answer(link, recognizer.SetMaxAlternatives(readings))
            case method, *arguments:
                answer(link, getattr(recognizer, method)(*arguments))


def serve(requests: socket.socket, connection: socket.socket) -> None:
    connection.settimeout(FIRST_REQUEST_WITHIN_S)
    with connection, connection.makefile("rwb") as stream:
        link = cast(BinaryIO, stream)
        name, folder = pickle.load(link)
        if folder and name not in models:
            with contextlib.suppress(Exception):  # Vosk raises nothing more exact
                models[name] = load(folder)
        if name not in models:
            answer(link, None)
        elif pid := os.fork():
            children.add(pid)
        else:
            try:
                requests.close()
                connection.settimeout(None)
                decode(models[name], link)
            finally:
                os._exit(0)


def reap(*_: object) -> None:
    for pid in list(children):
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(pid, os.WNOHANG)[0]:
                children.discard(pid)


def main(requests: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, reap)
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with contextlib.suppress(OSError, EOFError):
            serve(requests, socket.socket(fileno=descriptors[0]))
        reap()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for pid in children:  # the server has gone, and a decoder that hangs would not notice
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
