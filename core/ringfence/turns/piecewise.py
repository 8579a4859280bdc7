"""Postprocessing a reply while the model is still writing it, if every postprocessor says that it can.

The reply is cut after a sentence or a clause. A cut stands if no postprocessor asks to wait, and if the text after it,
as far as they need to look ahead, would not change what comes before it. Otherwise the piece grows.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from ..common.words import SENTENCE_ENDS
from ..versions.processor_chain import ProcessorInfo
from .processing import Processing
from .reply_stream import ReplyStream
from .turn import Turn

_CUT = re.compile(rf"""[.!?…,;:]["'”’)*_]*\s+|[{SENTENCE_ENDS}\n]\s*""")


def works_piecewise(rewriters: Sequence[ProcessorInfo]) -> bool:
    return bool(rewriters) and all(each.look_ahead is not None for each in rewriters)


class PiecewiseRewriter:
    def __init__(
        self,
        processing: Processing,
        rewriters: Sequence[ProcessorInfo],
        turn: Turn,
        stream: ReplyStream,
        all_said: Callable[[], Awaitable[None]],
    ) -> None:
        self._processing, self._rewriters, self._turn, self._stream = processing, list(rewriters), turn, stream
        self._all_said = all_said
        self._look_ahead = sum(each.look_ahead or 0 for each in rewriters)
        self._held = self._sent = ""
        self._tried = 0  # the last cut in the held text that did not stand
        self._is_whole, self._changed = False, asyncio.Event()
        self._takings_back = 0

    def add(self, text: str) -> None:
        self._held += text
        self._changed.set()

    def take_back(self, text: str) -> bool:
        was_held = self._held.endswith(text)
        self._held = self._held.removesuffix(text) if was_held else ""
        self._tried, self._takings_back = 0, self._takings_back + 1
        return was_held

    def silence(self) -> None:
        self._stream.take_back(self._sent)
        self._stream.silence()
        self._sent = ""

    def finish(self) -> None:
        self._is_whole = True
        self._changed.set()

    async def run(self) -> str:
        """The whole rewritten reply, once it has all been passed on. Raises Withheld."""
        try:
            while not self._is_whole:
                await self._changed.wait()
                self._changed.clear()
                if not self._is_whole:
                    await self._try_latest_cut()
            await self._all_said()
            if self._held.strip():
                self._send(len(self._held), await self._rewrite(self._held.rstrip(), may_wait=False) or "")
            return self._sent.strip()
        finally:
            self._turn.merge_steps("postprocessor")

    async def _try_latest_cut(self) -> None:
        held, takings_back = self._held, self._takings_back
        cut = max((each.end() for each in _CUT.finditer(held, self._tried, len(held) - self._look_ahead)), default=0)
        if not held[:cut].strip():
            return
        self._tried = cut
        if (piece := await self._rewrite(held[:cut], may_wait=True)) is None:
            return
        stands = not self._look_ahead or (await self._rewrite(held, may_wait=False) or "").startswith(piece.rstrip())
        if stands and takings_back == self._takings_back:
            self._send(cut, piece.rstrip() + held[len(held[:cut].rstrip()) : cut])

    async def _rewrite(self, text: str, may_wait: bool) -> str | None:
        await self._all_said()
        # One that has failed is skipped for the rest of the reply, or each piece would wait for its deadline.
        failed = {step.name for step in self._turn.steps if step.kind == "postprocessor" and step.verdict == "failed"}
        rewriters = [each for each in self._rewriters if each.required or each.name not in failed]
        if may_wait:
            return await self._processing.postprocess_piece(rewriters, self._turn, text)
        return await self._processing.postprocess(rewriters, self._turn, text)

    def _send(self, cut: int, text: str) -> None:
        self._held, self._tried, self._sent = self._held[cut:], 0, self._sent + text
        if not self._turn.failed:
            self._stream.add(text)
