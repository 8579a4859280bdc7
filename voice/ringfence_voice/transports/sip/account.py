"""Our account at a trunk or PBX: finding it, calling through it, and staying registered."""

import asyncio
import contextlib
import logging
from urllib.parse import urlsplit

from ..protocol import NotPlaced
from .dialog import Dialog
from .messages import Message, new_tag, parameter
from .network import Peer
from .settings import SipSettings
from .transactions import Transactions

log = logging.getLogger("ringfence")
RETRY_S = (2.0, 60.0)
KEEP_ALIVE_S = 25.0  # NATs forget a quiet UDP flow after as little as 30 s
UNREGISTER_WITHIN_S = 1.0


class Account:
    def __init__(self, transactions: Transactions, settings: SipSettings, process_index: int) -> None:
        self._transactions, self._settings, self._process_index = transactions, settings, process_index
        self._registration: Dialog | None = None

    async def find_server(self) -> Peer:
        """Raises NotPlaced."""
        network, server = self._transactions.network, urlsplit(f"//{self._settings.sip_server}")
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                server.hostname, server.port or 5060, family=network.family
            )
        except (OSError, ValueError) as error:
            raise NotPlaced(f"Cannot find {self._settings.sip_server}: {error}.") from None
        network.server_addresses |= {str(each[4][0]) for each in found}
        return Peer((str(found[0][4][0]), server.port or 5060))

    async def dialog_with(self, user: str) -> Dialog:
        settings, tag = self._settings, new_tag()
        local = f"<sip:{settings.sip_user or settings.caller_id or 'ringfence'}@{settings.sip_server}>;tag={tag}"
        call_id = f"ringfence-{self._process_index}-{new_tag()}"  # its answers must come back to this process
        target = f"sip:{user}@{settings.sip_server}"
        return Dialog(
            self._transactions, settings, call_id, tag, local, f"<{target}>", target, await self.find_server()
        )

    async def stay_registered(self) -> None:
        """Stay registered, if there is a user to register; and in any case keep up with the server's addresses."""
        settings, retry = self._settings, RETRY_S[0]
        registers = settings.sip_user and settings.sip_register_seconds and self._process_index == 0
        while True:
            try:
                peer = await self.find_server()
                lasts = await self._register(peer, settings.sip_register_seconds) if registers else 2 * RETRY_S[1]
            except NotPlaced as error:
                log.error("SIP: %s Trying again in %g s.", error, retry)
                await asyncio.sleep(retry)
                retry = min(2 * retry, RETRY_S[1])
                continue
            retry, beats = RETRY_S[0], int(lasts / 2 / KEEP_ALIVE_S) + 1
            for _ in range(beats):
                await asyncio.sleep(lasts / 2 / beats)
                if registers:
                    self._transactions.network.send(b"\r\n\r\n", peer)

    async def _register(self, peer: Peer, seconds: int) -> float:
        """Returns how long it lasts."""
        server, is_first = self._settings.sip_server, self._registration is None
        dialog = self._registration or await self.dialog_with(self._settings.sip_user)
        dialog.target, dialog.peer, self._registration = f"sip:{server}", peer, None
        response = await dialog.ask("REGISTER", [dialog.contact, ("Expires", seconds)])
        if response and response.code == 423 and (seconds := response.seconds("Min-Expires") or seconds):
            response = await dialog.ask("REGISTER", [dialog.contact, ("Expires", seconds)])
        if response is None:
            raise NotPlaced(f"{server} did not respond to REGISTER.")
        if response.code >= 300:
            cure = " Check --sip-user and --sip-password." * (response.code in (401, 403, 407))
            raise NotPlaced(f"{server} refused to register us, with {response.code}.{cure}")
        self._registration = dialog
        if is_first:
            log.info("SIP: registered with %s", server)
        return max(_granted(response, dialog.contact[1]) or seconds, 2)

    async def unregister(self) -> None:
        if dialog := self._registration:
            self._registration = None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(dialog.ask("REGISTER", [dialog.contact, ("Expires", 0)]), UNREGISTER_WITHIN_S)


def _granted(response: Message, contact: str) -> int | None:
    """The response lists every binding of the account. If a NAT has disguised ours, the shortest is safe."""
    bindings = ",".join(response.headers.getlist("Contact")).split(",")
    times = [parameter(each, "expires") for each in [each for each in bindings if contact[1:-1] in each] or bindings]
    return min(
        (int(each) for each in times if each.isdecimal() and len(each) < 10), default=response.seconds("Expires")
    )
