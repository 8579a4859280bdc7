"""Asterisk's AudioSocket: one TCP connection for each call, and two routes for its dialplan."""

import asyncio
import contextlib
import logging
import socket
from urllib.parse import parse_qsl
from uuid import UUID, uuid4

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import PlainTextResponse

from ringfence.api.party import Party

from ...audio.pcm import FRAME_S, PHONE_BAND, Resampler, size_of, to_pcm, to_samples
from ...audio.playout import Playout
from ...call.active_call import ActiveCall
from ...call.line import DEAD_LINE, Notice
from ...common.http_bodies import read_body
from ..callers import identity_of
from ..protocol import Busy, TransportContext
from ..tickets import Tickets
from .companding import LawGuesser
from .settings import AudioSocketSettings

log = logging.getLogger("ringfence")
HANG_UP, ID, KEY, AUDIO, ERROR = 0x00, 0x01, 0x03, 0x10, 0xFF
RATES = dict(enumerate((8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), AUDIO))
FRAME = size_of(FRAME_S, PHONE_BAND)
AUDIO_HEADER = bytes([AUDIO]) + FRAME.to_bytes(2)
START_WITHIN_S = 5.0
TICKET_LIFE_S = 60.0
MAX_PAYLOAD_S = 0.5
MAX_UNSENT_BYTES = size_of(5.0, PHONE_BAND)


class AudioSocketCalls:
    def __init__(self, context: TransportContext, settings: AudioSocketSettings) -> None:
        self._context, self._settings, self._frame_clock = context, settings, context.frame_clock
        self._announced, self._transfers = context.tickets(), context.tickets("transfer")

    def routes(self) -> APIRouter:
        routes, context = APIRouter(prefix="/audiosocket", tags=["asterisk"]), self._context

        @routes.post("/calls", response_class=PlainTextResponse)
        async def announce(request: Request) -> str:
            """Takes `caller`, `called` and `transfer=yes` as a form, and gives the UUID to connect with."""
            context.access.require_key(request)
            # A dialplan seldom encodes the + of a number, which a form would read as a space.
            form = dict(parse_qsl((await read_body(request)).decode(errors="replace").replace("+", "%2B")))
            if unknown := form.keys() - {"caller", "called", "transfer"}:
                raise HTTPException(400, f"The form takes caller, called and transfer, not {min(unknown)[:40]!r}.")
            call_id, caller = str(uuid4()), identity_of(form.get("caller", ""))
            context.reserve_slot(call_id, caller)
            known = {"caller": caller, "called": identity_of(form.get("called", ""))}
            await self._announced.issue(call_id, known | {"transfer": form.get("transfer") == "yes"}, TICKET_LIFE_S)
            return call_id

        @routes.get("/calls/{call_id}/transfer", response_class=PlainTextResponse)
        async def transfer(request: Request, call_id: str) -> str:
            """The number to dial now that the agent has left the call, or nothing."""
            context.access.require_key(request)
            return str((await self._transfers.redeem(call_id) or {}).get("number", ""))

        return routes

    async def serve(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_UNSENT_BYTES)
        reader, writer = await asyncio.open_connection(sock=connection)
        line = AudioSocketLine(writer, self._transfers)
        try:
            if not (peer := writer.get_extra_info("peername")) or not self._settings.allows_peer(peer[0]):
                raise ValueError(f"{peer and peer[0]} is not in --allow-peers")
            self._frame_clock.join(line.send_frame)  # Asterisk gives up on a socket that is quiet for 2 s
            call = await self._answer(reader, line, peer[0])
            try:
                await self._listen(reader, call)
            except TimeoutError:
                call.hang_up(DEAD_LINE)
            finally:
                call.hang_up()
        except (TimeoutError, ValueError) as error:
            log.warning("closed an AudioSocket connection: %s", str(error) or "no UUID came")
        except (EOFError, OSError, Busy):
            pass
        finally:
            self._frame_clock.leave(line.send_frame)
            line.end()

    async def _answer(self, reader: asyncio.StreamReader, line: "AudioSocketLine", address: str) -> ActiveCall:
        async with asyncio.timeout(START_WITHIN_S):
            kind, payload = await _read_frame(reader)
        if kind != ID or len(payload) != 16:
            raise ValueError("its first frame is not a UUID")
        uuid = str(UUID(bytes=payload))
        known = await self._announced.redeem(uuid)
        party = Party(uuid, known["caller"], known["called"]) if known else Party()  # a dialplan may reuse its own UUID
        slot = self._context.take_slot(party.caller or address, uuid if known else None)
        line.can_transfer, line.call_id = bool(known and known["transfer"]), uuid
        return self._context.answer(slot, line, party)

    async def _listen(self, reader: asyncio.StreamReader, call: ActiveCall) -> None:
        resamplers: dict[int, Resampler] = {}
        law = LawGuesser()
        loop, patience = asyncio.get_running_loop(), self._settings.line_timeout
        async with asyncio.timeout(patience) as deadline:
            while not call.ended:
                kind, payload = await _read_frame(reader)
                if (later := loop.time() + patience) > (deadline.when() or 0) + 0.5:
                    deadline.reschedule(later)
                if kind in (HANG_UP, ERROR):
                    return
                if kind == KEY:
                    call.press(payload.decode("latin-1"))
                elif kind not in RATES or len(payload) % 2:
                    raise ValueError(f"a frame of kind {kind:#04x} and {len(payload)} bytes makes no sense")
                elif kind == AUDIO:
                    call.hear(law.to_pcm(payload))
                else:
                    convert = resamplers.get(kind) or resamplers.setdefault(kind, Resampler(RATES[kind], PHONE_BAND))
                    call.hear(to_pcm(convert(to_samples(payload))))
                await asyncio.sleep(0)  # a flood that is already buffered must not hold up other calls


async def _read_frame(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    header = await reader.readexactly(3)
    kind, size = header[0], int.from_bytes(header[1:])
    if size > (size_of(MAX_PAYLOAD_S, RATES[kind]) if kind in RATES else 64):
        raise ValueError(f"a frame of kind {kind:#04x} cannot have {size} bytes")
    return kind, await reader.readexactly(size)


class AudioSocketLine(Playout):
    rate = PHONE_BAND

    def __init__(self, writer: asyncio.StreamWriter, transfers: Tickets) -> None:
        super().__init__()
        self.can_transfer, self.call_id = False, ""
        self._writer, self._transfers = writer, transfers

    def send_frame(self) -> None:
        if self._writer.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self._writer.transport.abort()  # the far end has stopped reading
        elif not self._writer.is_closing():
            self._writer.write(AUDIO_HEADER + (self.take(FRAME) or bytes(FRAME)))

    def notify(self, notice: Notice) -> None:
        """A phone line has nowhere to show text."""

    async def transfer(self, number: str) -> bool:
        await self._transfers.issue(self.call_id, {"number": number}, TICKET_LIFE_S)  # the dialplan asks next
        return True

    def end(self) -> None:
        if not self._writer.is_closing():
            with contextlib.suppress(OSError):
                self._writer.write(bytes([HANG_UP, 0, 0]))
            transport = self._writer.transport
            transport.abort() if transport.get_write_buffer_size() else transport.close()
