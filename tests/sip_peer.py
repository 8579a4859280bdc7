"""A SIP phone on loopback that shares no code with the server's."""

import asyncio
import base64
import contextlib
import os
import re
import struct
from uuid import uuid4

from pylibsrtp import Policy, Session

from ringfence_voice.audio.pcm import from_alaw, from_ulaw, to_alaw, to_ulaw
from support import until


class Sip(dict):
    """Headers by their names in lower case."""

    def __init__(self, data):
        head, _, self.body = data.decode(errors="replace").partition("\r\n\r\n")
        self.start, *self.lines = head.split("\r\n")
        super().__init__(
            (name.lower(), value.strip()) for name, _, value in (each.partition(":") for each in self.lines[::-1])
        )
        self.code = int(self.start.split()[1]) if self.start.startswith("SIP/") else None
        self.method = self.get("cseq", "0 ?").split()[-1]


class _Socket(asyncio.DatagramProtocol):
    def __init__(self, receive):
        self.datagram_received = receive


class SipPeer:
    def __init__(self, server_port):
        self.server = ("127.0.0.1", server_port)
        self.call_id, self.to, self.caller = uuid4().hex, "<sip:+15550199@127.0.0.1>", "<sip:+15550100@127.0.0.1>"
        self.target, self.routes = f"sip:+15550199@127.0.0.1:{server_port or 5060}", []
        self.messages, self.packets, self.sequence = [], [], 0
        self.answers = {"BYE": 200, "REFER": 202, "INVITE": 200, "CANCEL": 200}  # None: stay silent
        self.transfer_outcome = "200 OK"
        self.on_audio = lambda frame: None
        self.impair = lambda packet: [packet]
        self.codec, self.number, self.timestamp, self.media_target = 0, 65500, 2**32 - 8000, None
        self.over, self.writer, self.connections, self.keep_alives = "UDP", None, [], 0
        self.key = None  # set it to use SRTP
        self._sealing = self._opening = None

    def sdp(self, codecs="0", direction="sendrecv"):
        port = self.media.get_extra_info("sockname")[1]
        lines = ["v=0", "o=- 1 1 IN IP4 127.0.0.1", "s=-", "c=IN IP4 127.0.0.1", "t=0 0"]
        lines += [f"m=audio {port} RTP/{'S' * bool(self.key)}AVP {codecs} 96", "a=rtpmap:96 telephone-event/8000"]
        if self.key:
            lines += [f"a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:{base64.b64encode(self.key).decode()}"]
        lines += [f"a={direction}", "b=RS:0", "b=RR:0", ""]  # no RTCP, which would go to the next port, whoever has it
        return "\r\n".join(lines)

    @property
    def contact(self):
        return f"Contact: <sip:phone@{self.address}{f';transport={self.over.lower()}' * (self.over != 'UDP')}>"

    def compose(self, method, body="", *headers, branch=None, sequence=None, kind="application/sdp"):
        self.sequence += sequence is None
        lines = [
            f"{method} {self.target} SIP/2.0",
            *self.routes,
            f"Via: SIP/2.0/{self.over} {self.address};branch={branch or 'z9hG4bK' + uuid4().hex};rport",
            *(f"From: {self.caller};tag=caller", f"To: {self.to}", f"Call-ID: {self.call_id}"),
            *(
                f"CSeq: {sequence or self.sequence} {method}",
                self.contact,
                "Max-Forwards: 70",
            ),
            *headers,
            *[f"Content-Type: {kind}"] * bool(body),
        ]
        return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode()

    def send(self, data):
        if not self.writer:
            self.signalling.sendto(data, self.server)
        elif not self.writer.is_closing():
            self.writer.write(data)

    async def connect(self, tls=None):
        self.take_connection(*await asyncio.open_connection(*self.server, ssl=tls))

    def take_connection(self, reader, writer):
        async def read():
            with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
                while True:
                    head = await reader.readuntil(b"\r\n\r\n")
                    body = await reader.readexactly(int(Sip(head).get("content-length", 0)))
                    self._receive(head + body, self.server)

        self.writer = writer
        self.connections.append(asyncio.create_task(read()))

    async def final(self, method, sequence=None):
        def found():
            wanted = f"{sequence or self.sequence} {method}"
            return [each for each in self.messages if (each.code or 0) >= 200 and each.get("cseq") == wanted]

        return (await until(found))[0]

    async def ask(self, method, *details, **options):
        self.send(self.compose(method, *details, **options))
        return await self.final(method)

    async def call(self, *headers, body=None, answer="", **offer):
        response = await self.ask("INVITE", self.sdp(**offer) if body is None else body, *headers)
        first_to, self.to = self.to, response["to"]
        if "record-route" in response:
            self.target, self.routes = response["contact"].strip("<>"), [f"Route: {response['record-route']}"]
        self.send(self.compose("ACK", answer, sequence=self.sequence))
        if response.code == 200:
            self.aim(response.body)
        else:
            self.to = first_to
        return response

    def aim(self, sdp):
        port, self.codec = map(int, re.search(r"m=audio (\d+) RTP/S?AVP (\d+)", sdp).groups())
        if self.key and not self._sealing:
            theirs = base64.b64decode(re.search(r"AES_CM_128_HMAC_SHA1_80 inline:([\w+/]+)", sdp)[1])
            self._sealing = Session(Policy(self.key, Policy.SSRC_ANY_OUTBOUND))
            self._opening = Session(Policy(theirs, Policy.SSRC_ANY_INBOUND))
        self.media_target = ("127.0.0.1", port)

    def received(self, method):
        return [each for each in self.messages if each.code is None and each.method == method]

    def respond(self, request, code, *headers, body=""):
        echoed = [line for line in request.lines if re.match("(?i)via|from|to|call-id|cseq|record-route", line)]
        echoed = [line + ";tag=caller" * (line.startswith("To") and "tag=" not in line) for line in echoed]
        lines = [f"SIP/2.0 {code} Whatever", *echoed, self.contact, *headers]
        lines += ["Content-Type: application/sdp"] * bool(body)
        self.send("\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode())

    def _receive(self, data, source):
        self.server = source
        if not data.strip():
            self.keep_alives += 1
            return
        self.messages.append(message := Sip(data))
        if message.code is None and (code := self.answers.get(message.method)):
            self.respond(message, code, body=self.sdp() if (message.method, code) == ("INVITE", 200) else "")
            if message.method == "REFER" and code == 202:
                for status in ("100 Trying", self.transfer_outcome):
                    self.send(self.compose("NOTIFY", f"SIP/2.0 {status}\r\n", "Event: refer", kind="message/sipfrag"))

    def _receive_audio(self, data, source):
        if 192 <= data[1] < 224 or (self.key and not self._opening):  # RTCP, or too early to be read
            return
        data = self._opening.unprotect(data) if self.key else data
        self.packets.append(struct.unpack("!BBHII", data[:12]))
        self.on_audio((from_alaw if data[1] & 0x7F == 8 else from_ulaw)(data[12:]))

    def _send_packet(self, kind, timestamp, payload):
        self.number += 1
        for packet in self.impair(
            struct.pack("!BBHII", 0x80, kind, self.number % 2**16, timestamp % 2**32, 7) + payload
        ):
            self.media.sendto(self._sealing.protect(packet) if self.key else packet, self.media_target)

    def send_audio(self, pcm):
        self._send_packet(self.codec, self.timestamp, (to_alaw if self.codec == 8 else to_ulaw)(pcm))
        self.timestamp += len(pcm) // 2

    async def press(self, keys):
        for key in keys:
            began = self.timestamp
            for flags, length in ((0, 160), (0, 320), *[(0x80, 480)] * 3):
                self._send_packet(96, began, struct.pack("!BBH", "0123456789*#".index(key), flags | 10, length))
            await until(lambda began=began: self.timestamp != began)


@contextlib.asynccontextmanager
async def sip_phone(server_port, host="127.0.0.1", over="UDP", tls=None, listening_tls=None):
    """Over TCP or TLS it listens, and connects if it is given a port. Over TLS it uses SRTP."""
    peer, loop = SipPeer(server_port), asyncio.get_running_loop()
    peer.signalling, _ = await loop.create_datagram_endpoint(lambda: _Socket(peer._receive), (host, 0))
    peer.media, _ = await loop.create_datagram_endpoint(lambda: _Socket(peer._receive_audio), (host, 0))
    peer.address = "{}:{}".format(*peer.signalling.get_extra_info("sockname"))
    peer.over, peer.key, listener = over, os.urandom(30) if over == "TLS" else None, None
    try:
        if over != "UDP":
            listener = await asyncio.start_server(peer.take_connection, host, 0, ssl=listening_tls)
            peer.address = "{}:{}".format(*listener.sockets[0].getsockname())
            if server_port:
                await peer.connect(tls)
        yield peer
    finally:
        if "tag=" in peer.to:
            peer.send(peer.compose("BYE"))
        peer.signalling.close()
        peer.media.close()
        if listener:
            listener.close()
        for reading in peer.connections:
            reading.cancel()
        await asyncio.gather(*peer.connections, return_exceptions=True)
