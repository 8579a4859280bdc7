"""What a transport is, and what the server gives it. See docs/transports.md."""

import socket
from collections.abc import Hashable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from fastapi import APIRouter, Request

    from ringfence.api.agent import AgentConfig
    from ringfence.api.party import Party
    from ringfence.common.tasks import Tasks

    from ..audio.frame_clock import FrameClock
    from ..call.active_call import ActiveCall
    from ..call.line import Line
    from .tickets import Tickets

BusyReason = Literal["full", "draining", "address"]
Unanswered = Literal["busy", "no_answer", "failed"]
PLACED_WITHIN_S = 3600.0  # a call may wait this long in a carrier's queue, and has then failed


class Busy(Exception):
    """There is no room for a call. Left to rise from an HTTP route, it becomes a 503 or a 429."""

    def __init__(self, reason: BusyReason) -> None:
        super().__init__(reason)
        self.reason = reason


class NotPlaced(Exception):
    """An outbound call that nobody answered, or that the far end or the way to it refused."""

    def __init__(self, cause: str, outcome: Unanswered = "failed") -> None:
        super().__init__(cause)
        self.outcome = outcome


class CallSlot(Protocol):
    def release(self) -> None:
        """Needed only if the call is never answered. It does no harm twice."""


class Flow(NamedTuple):
    """The datagrams of one call, which must all reach one server process."""

    key: Hashable
    opens: bool = True  # whether this datagram can begin a call
    process_index: int | None = None  # if the datagram itself says


class Credentials(Protocol):
    """Those that refuse a request raise FastAPI's HTTPException."""

    @property
    def tokens(self) -> "Tickets":
        """Call tokens, each holding the fields of a Party."""

    def is_operator(self, request: "Request") -> bool: ...

    def require_key(self, request: "Request") -> None: ...

    async def admit(self, request: "Request", spend: bool = False) -> "Party":
        """The caller, if they have the API key or a call token, or need neither."""


class TransportContext(Protocol):
    """One server process, as one transport sees it."""

    access: Credentials
    tasks: "Tasks"  # cancelled when the server stops
    frame_clock: "FrameClock"
    udp: socket.socket | None  # to send from, if the transport takes datagrams
    port: int | None  # that it listens on
    process_index: int
    processes: int
    shared_folder: Path | None  # private to the server processes, if there are several
    is_demo: bool

    @property
    def url(self) -> str:
        """With the prefix and the agent's path under which this request came, but never from its Host."""

    @property
    def agent(self) -> "AgentConfig":
        """The one at this request's path, or else the first."""

    @property
    def draining(self) -> bool: ...

    def add_routes(self, routes: "APIRouter") -> None: ...

    def tickets(self, kind: str = "") -> "Tickets":
        """Short-lived values that any server on the same store can claim once."""

    def reserve_slot(self, reservation: str, address: str | None = None, seconds: float | None = None) -> CallSlot:
        """Hold room, by default for five seconds, for a stream that may come to any process. Raises Busy."""

    def starting_stream(self) -> AbstractContextManager[None]:
        """Around the handshake of such a stream, which draining then waits for. Raises Busy at once if it is futile."""

    def take_slot(self, address: str | None = None, reservation: str | None = None) -> CallSlot:
        """`address` is the caller's number or IP address, for --max-calls-per-address. Raises Busy."""

    def take_slot_anyway(self, address: str | None = None) -> CallSlot:
        """For a call that is already under way, which a full server does not cut off."""

    def answer(self, slot: CallSlot, line: "Line", party: "Party") -> "ActiveCall":
        """Start the call. The slot is released when it ends."""

    async def report_unanswered(self, party: "Party", why: NotPlaced, placed_at: float) -> None:
        """For a call that was still ringing when `dial` returned. Any server on the store may report it."""


class Transport:
    """A way for calls to arrive. Override what you need.

    It is made before the models load, and in the supervisor too, so it should do and import little until `start`.
    """

    name: str  # in metrics, logs and `via`
    port: int | None = None  # on --phone-host; 0 picks a free one
    takes_datagrams = False  # on the same port
    checks_peers = False  # True to be given those outside --allow-peers too, and refuse them in its own way
    can_dial = False
    needs_public_url = False
    needs_api_key = False  # off loopback, to take any call at all
    call_weight = 1.0  # the processor time of a call, as a multiple of a phone call's
    calls_per_remote_address: int | None = None  # unless --max-calls-per-address is set

    @property
    def title(self) -> str:
        return self.name.title()

    @property
    def port_setting(self) -> str:
        """What to change if the port is taken."""
        return f"the port of the {self.name} transport"

    def start(self, context: TransportContext) -> None:
        """Called once in each server process, on its event loop."""
        self.context = context

    def describe(self) -> dict[str, str]:
        """Lines for the banner, by their labels."""
        return {}

    async def serve_connection(self, connection: socket.socket) -> None:
        """Carry one TCP connection to `port`, and close it."""
        connection.close()

    def receive_datagram(self, data: bytes, source: tuple[str, int]) -> None: ...

    def flow_of(self, data: bytes, source: tuple[str, int]) -> Flow | None:
        """Asked in the supervisor, where `start` has not been called. None if any process will do."""
        return Flow(source)

    async def dial(self, party: "Party", ring_for: int) -> str:
        """Ring `party.called` from `party.caller` for so many seconds, and give `party` to `answer` if they pick up.

        --allow-dial covers the number. Returns the call's id, normally `party.call_id`. Raises Busy or NotPlaced.
        """
        raise NotPlaced(f"{self.title} cannot call out.")

    async def drain(self) -> None:
        """The server takes no more calls, so stop attracting them. It may be called twice."""

    async def aclose(self) -> None:
        """The calls have been told to end. Say the last words to peers, and let go of everything."""
