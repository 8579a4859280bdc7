"""Streaming recognition by Deepgram's Nova models, on one WebSocket for each call."""

import asyncio
import copy
import importlib
import json
import logging
import ssl
from contextlib import suppress
from functools import cache
from statistics import fmean
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

from ringfence.api.actions import Expect

from ..audio.pcm import WIDEBAND, seconds_in
from ..common.services import Service, key_terms
from .protocol import Transcript, Vocabulary, Word

KEEP_ALIVE_S = 4.0  # it hangs up after ten of silence
MAX_TERMS_BYTES = 700  # past 500 tokens it refuses them all
PAUSE_S = 0.1  # words are asked for in a pause, so the last of the audio is silence, which it may not answer for
_unlogged = logging.Logger("websockets", logging.CRITICAL)  # at the debug level, the library logs keys and words
_tls = cache(ssl.create_default_context)


class DeepgramRecognizer(Service):
    default_url, key_variable = "wss://api.deepgram.com", "DEEPGRAM_API_KEY"
    schemes = ("wss", "ws", "https", "http")
    core_share = 0.01
    phrases: tuple[str, ...] = ()

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        fitted = copy.copy(self)
        fitted.phrases = (*vocabulary.examples, *vocabulary.keywords)
        return fitted

    def warm(self) -> None:
        """Loads the library and the certificates."""
        importlib.import_module("websockets.asyncio.client")
        _tls()

    async def open(self, phone_band: bool) -> "_Recognition":
        return _Recognition(self)

    def connect(self, terms: list[str]) -> Any:
        from websockets.asyncio.client import connect

        class WithoutRedirects(connect):
            def process_redirect(self, exc: Exception) -> Exception:
                return exc

        # We judge the pauses and write the numbers. Its own formatting would hold words back to see what follows.
        options = {"model": self.model or "nova-3", "language": self.tag, "endpointing": "false"}
        options |= dict(parse_qsl(self.address.query)) | {"encoding": "linear16", "sample_rate": str(WIDEBAND)}
        if options["model"].startswith("nova-3"):
            hints = [("keyterm", term) for term in terms]
        else:
            hints = [("keywords", term) for term in terms if term.isalpha()]
        path = self.address.path.rstrip("/").removesuffix("/listen").removesuffix("/v1") + "/v1/listen"
        scheme, query = self.address.scheme.replace("http", "ws"), urlencode([*options.items(), *hints])
        return WithoutRedirects(
            f"{scheme}://{self.address.netloc}{path}?{query}",
            additional_headers={"Authorization": f"Token {self.key}"} if self.key else {},
            ssl=_tls() if scheme == "wss" else None,
            proxy=None if self.is_on_loopback else True,
            compression=None,
            close_timeout=1,
            logger=_unlogged,
        )


class _Recognition:
    def __init__(self, engine: DeepgramRecognizer) -> None:
        self._engine = engine
        self._stream = _Stream(engine, key_terms(engine.phrases, MAX_TERMS_BYTES))

    async def begin(self, expect: Expect) -> None:
        """A new connection is made while the caller speaks, so it adds nothing to the wait."""
        stream, terms = self._stream, key_terms(expect.vocabulary or self._engine.phrases, MAX_TERMS_BYTES)
        if stream.task.done() or terms != stream.terms or not stream.is_read:
            stream.close()
            self._stream = _Stream(self._engine, terms)

    async def feed(self, pcm: bytes) -> None:
        self._stream.send(pcm)

    async def transcript(self, expect: Expect) -> Transcript:
        await self._stream.finalize()
        parts = [part for part in self._stream.parts if part.text]
        confidence = fmean(part.confidence for part in parts) if parts else 0.0
        words = [word for part in parts for word in part.words]
        return Transcript(" ".join(part.text for part in parts), confidence, words=words)

    async def next_utterance(self) -> None:
        self._stream.parts, self._stream.began_s = [], self._stream.sent_s

    async def close(self) -> None:
        self._stream.close()


class _Stream:
    """Times are seconds of audio since the connection was made."""

    def __init__(self, engine: DeepgramRecognizer, terms: list[str]) -> None:
        self.terms, self.parts = terms, list[Transcript]()
        self.began_s = self.sent_s = self._read_s = self._final_s = 0.0
        self._may_answer_late = False
        self._engine, self._failure = engine, engine.failure("it hung up")
        self._outgoing, self._answered = asyncio.Queue[bytes | str](), asyncio.Event()
        self.task = asyncio.create_task(self._run())

    @property
    def is_read(self) -> bool:
        return self._read_s == self.sent_s

    def send(self, pcm: bytes) -> None:
        if pcm:  # an empty message would end the stream
            self.sent_s += seconds_in(len(pcm), WIDEBAND)
            self._outgoing.put_nowait(pcm)

    async def finalize(self) -> None:
        if not (self.is_read or self._is_covered):
            self._answered.clear()
            self._outgoing.put_nowait(json.dumps({"type": "Finalize"}))
            answered = asyncio.ensure_future(self._answered.wait())
            try:
                await asyncio.wait([answered, self.task], return_when=asyncio.FIRST_COMPLETED)
            finally:
                answered.cancel()
            if not self._answered.is_set():
                raise self._failure
        self._read_s = self.sent_s

    @property
    def _is_covered(self) -> bool:
        return self._final_s > self._read_s and abs(self.sent_s - self._final_s) <= PAUSE_S

    def _take(self, result: dict[str, Any]) -> None:
        """A Finalize is not always answered, so results that reach the end of the audio count as its answer too."""
        is_answer, best = bool(result.get("from_finalize")), result["channel"]["alternatives"][0]
        self._final_s = result.get("start", 0) + result.get("duration", 0)
        is_late = self._may_answer_late and self._final_s <= self._read_s + 0.01
        if not (is_late and self._final_s <= self.began_s + 0.01):
            words = [
                Word(each["word"], each["start"] - self.began_s, each["end"] - self.began_s, each["confidence"])
                for each in best.get("words", ())
            ]
            self.parts.append(Transcript(best["transcript"].strip(), best.get("confidence", 1.0), words=words))
        if is_late:
            self._may_answer_late = not is_answer
        elif is_answer or self._is_covered:
            self._may_answer_late = not is_answer
            self._answered.set()

    async def _run(self) -> None:
        from websockets import InvalidStatus, WebSocketException

        try:
            async with self._engine.connect(self.terms) as socket:
                sending = asyncio.create_task(self._send_all(socket))
                try:
                    async for text in socket:
                        message = json.loads(text)
                        if message.get("type") == "Error":
                            self._failure = self._engine.failure("it reported an error", text)
                            return
                        if message.get("type", "Results") == "Results" and message.get("is_final"):
                            self._take(message)
                finally:
                    sending.cancel()
        except InvalidStatus as error:
            says = error.response.headers.get("dg-error") or bytes(error.response.body).decode(errors="replace")
            self._failure = self._engine.failure(f"it answered HTTP {error.response.status_code}", says)
        except (WebSocketException, OSError, EOFError) as error:
            self._failure = self._engine.unreachable(error)
        except (ValueError, LookupError, TypeError, AttributeError):
            self._failure = self._engine.failure("its answer is not in Deepgram's protocol")

    async def _send_all(self, socket: Any) -> None:
        from websockets import ConnectionClosed

        with suppress(ConnectionClosed):
            while True:
                try:
                    async with asyncio.timeout(KEEP_ALIVE_S):
                        message = await self._outgoing.get()
                except TimeoutError:
                    message = json.dumps({"type": "KeepAlive"})
                await socket.send(message)

    def close(self) -> None:
        self.task.cancel()
