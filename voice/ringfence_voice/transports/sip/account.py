"""Our account at a trunk or PBX: finding it, calling through it, and staying registered."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence

from ..protocol import NotPlaced
from .dialog import Dialog
from .flows import tag_of
from .locating import hop_to, locate
from .messages import Message, new_tag, parameter
from .network import KEEP_ALIVE, KEEP_ALIVE_S
from .peer import Peer
from .settings import SipSettings
from .transactions import Transactions

log = logging.getLogger("ringfence")
RETRY_S = (2.0, 60.0)
RETRY_LOGIN_S = (60.0, 1800.0)  # at most four wrong passwords in ten minutes, since servers ban for a few more
LOOK_UP_EVERY_S = 60.0
TRUSTED_FOR_S = 600.0  # after DNS last gave an address, since it may give a few of many each time
PASSED_OVER_FOR_S = 300.0
MAX_SERVERS_TRIED = 4
UNREGISTER_WITHIN_S = 1.0
CHECK_LOGIN = "Check --sip-user and --sip-password, and --sip-auth-user if it has an authentication id."


class WrongLogin(NotPlaced):
    pass


class Account:
    def __init__(self, transactions: Transactions, settings: SipSettings) -> None:
        self._transactions, self._network, self._settings = transactions, transactions.network, settings
        hop = hop_to(f"sip:{settings.sip_server}")
        assert hop
        self._hop = hop._replace(transport=settings.server_transport)
        self._servers: list[tuple[str, int]] = []
        self._found_at: dict[str, float] = {}
        self._failed_at: dict[tuple[str, int], float] = {}
        self._no_calls_until = 0.0
        self._registration: Dialog | None = None

    async def keep_finding_server(self) -> None:
        while True:
            try:
                await self._find_server()
            except NotPlaced as error:
                log.error("SIP: %s", error)
            await asyncio.sleep(LOOK_UP_EVERY_S if self._servers else LOOK_UP_EVERY_S / 6)

    async def _find_server(self) -> None:
        """If it cannot be found, it is taken to be where it was. Raises NotPlaced."""
        try:
            self._servers = await locate(self._hop, self._network.family, patient=bool(self._servers))
        except OSError as error:
            raise NotPlaced(f"Cannot find {self._settings.sip_server}: {error}.") from None
        now = time.monotonic()
        self._found_at = {address: at for address, at in self._found_at.items() if at > now - TRUSTED_FOR_S}
        self._found_at |= {address: now for address, _ in self._servers}
        self._network.server_addresses = set(self._found_at)

    def _peers(self) -> list[Peer]:
        """Those that have lately failed come last."""
        self._failed_at = {
            each: at for each, at in self._failed_at.items() if at > time.monotonic() - PASSED_OVER_FOR_S
        }
        ordered = sorted(self._servers, key=lambda each: self._failed_at.get(each, 0))
        # The certificate is checked against the name that we were given, since DNS could be lying (RFC 5922).
        return [Peer(each, self._hop.transport, self._hop.host) for each in ordered[:MAX_SERVERS_TRIED]]

    async def dialog_to(self, number: str, caller_id: str | None) -> Dialog:
        """For a call. Raises NotPlaced."""
        settings = self._settings
        if time.monotonic() < self._no_calls_until:
            raise WrongLogin(f"{settings.sip_server} has just refused our password. {CHECK_LOGIN}")
        # A PBX knows an extension by its From. A trunk that takes no registration wants one of its numbers there.
        known_as = settings.sip_user if settings.registers else caller_id or settings.sip_user
        return await self._dialog(settings.sip_from_user or known_as or "ringfence", number)

    async def _dialog(self, own_user: str, user: str) -> Dialog:
        if not self._servers:
            await self._find_server()
        server, tag = self._settings.sip_server, tag_of(self._network.process_index)
        local, remote = f"<sip:{own_user}@{server}>;tag={tag}", f"<sip:{user}@{server}>"
        target = self._uri(f"{user}@")
        return Dialog(
            self._transactions, self._settings, new_tag() + new_tag(), tag, local, remote, target, self._peers()[0]
        )

    def _uri(self, user: str = "") -> str:
        transport = self._hop.transport
        return f"sip:{user}{self._settings.sip_server}" + f";transport={transport.lower()}" * (transport != "UDP")

    async def ask(
        self, dialog: Dialog, method: str, headers: Sequence[tuple[str, object]], body: bytes = b""
    ) -> Message | None:
        """Ask each of the server's addresses, until one is neither silent nor out of service."""
        response, peers = None, self._peers()
        for peer in peers:
            dialog.peer = peer
            response = await dialog.ask(method, headers, body, hurry=peer is not peers[-1])
            if dialog.cancelled or (response and response.code != 503):
                break
            self._failed_at[peer.address] = time.monotonic()
        if method == "INVITE" and response and response.code in (401, 407) and self._settings.sip_password:
            self._no_calls_until = time.monotonic() + RETRY_LOGIN_S[0]
        return response

    async def stay_registered(self) -> None:
        pause = 0.0
        while True:
            try:
                dialog, lasts = await self._register(self._settings.sip_register_seconds)
            except NotPlaced as error:
                shortest, longest = RETRY_LOGIN_S if isinstance(error, WrongLogin) else RETRY_S
                pause = min(max(2 * pause, shortest), longest)
                log.error("SIP: %s Trying again in %g s.", error, pause)
                await asyncio.sleep(pause)
            else:
                pause = 0.0
                await self._keep_alive(dialog.peer, lasts / 2)

    async def _keep_alive(self, peer: Peer, seconds: float) -> None:
        """Returns early if the connection closes, since the server may have no other way to us."""
        began = sent_at = time.monotonic()
        while (left := began + seconds - time.monotonic()) > 0:
            await asyncio.sleep(min(left, RETRY_S[0]))
            if peer.is_lost:
                return
            if time.monotonic() - sent_at > KEEP_ALIVE_S - RETRY_S[0]:
                sent_at = time.monotonic()
                self._network.send(KEEP_ALIVE, peer)

    async def _register(self, seconds: int) -> tuple[Dialog, float]:
        """Also returns how long it lasts."""
        server, user, is_first = self._settings.sip_server, self._settings.sip_user, self._registration is None
        dialog = self._registration or await self._dialog(user, user)
        dialog.target, self._registration = self._uri(), None
        response = await self.ask(dialog, "REGISTER", [("Expires", seconds)])
        if response and response.code == 423 and (seconds := response.seconds("Min-Expires") or seconds):
            response = await dialog.ask("REGISTER", [("Expires", seconds)])
        if response is None:
            raise NotPlaced(f"Cannot register: {server} {dialog.problem}.")
        if response.code in (401, 403, 407):
            raise WrongLogin(f"{server} refused to register us, with {response.code}. {CHECK_LOGIN}")
        if response.code >= 300:
            raise NotPlaced(f"{server} refused to register us, with {response.code}.")
        self._registration = dialog
        if is_first:
            log.info("SIP: registered with %s", server)
        return dialog, max(_granted(response, dialog.contact[1]) or seconds, 2)

    async def unregister(self) -> None:
        if dialog := self._registration:
            self._registration = None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(dialog.ask("REGISTER", [("Expires", 0)]), UNREGISTER_WITHIN_S)


def _granted(response: Message, contact: str) -> int | None:
    """The response lists every binding of the account. If a NAT has disguised ours, the shortest is safe."""
    bindings = ",".join(response.headers.getlist("Contact")).split(",")
    times = [parameter(each, "expires") for each in [each for each in bindings if contact[1:-1] in each] or bindings]
    return min(
        (int(each) for each in times if each.isdecimal() and len(each) < 10), default=response.seconds("Expires")
    )
