"""Our certificate, and whose certificates we believe."""

import contextlib
import logging
import ssl
from pathlib import Path

from ringfence import RingfenceError

from .settings import SipSettings

log = logging.getLogger("ringfence")


class Certificates:
    """Raises RingfenceError. The files are read again when they change, so a renewal needs no restart."""

    def __init__(self, settings: SipSettings) -> None:
        self._settings = settings
        self._changed_at = self._last_change()
        self._accepting, self._connecting = self._load()

    @property
    def accepting(self) -> ssl.SSLContext:
        self._renew()
        return self._accepting

    @property
    def connecting(self) -> ssl.SSLContext:
        self._renew()
        return self._connecting

    def _last_change(self) -> list[int]:
        settings, times = self._settings, []
        for path in filter(None, (settings.sip_cert, settings.sip_key, settings.sip_ca, settings.sip_client_ca)):
            with contextlib.suppress(OSError):
                times.append(path.stat().st_mtime_ns)
        return times

    def _renew(self) -> None:
        if (changed_at := self._last_change()) != self._changed_at:
            self._changed_at = changed_at
            try:
                self._accepting, self._connecting = self._load()
            except RingfenceError as error:
                log.error("SIP: %s The certificates that were read before stay in use.", error)

    def _load(self) -> tuple[ssl.SSLContext, ssl.SSLContext]:
        settings = self._settings
        accepting, connecting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if settings.sip_ca:
            _trust(connecting, settings.sip_ca, "--sip-ca")
        else:
            connecting.load_default_certs()
        if settings.sip_client_ca:
            _trust(accepting, settings.sip_client_ca, "--sip-client-ca")
            accepting.verify_mode = ssl.CERT_REQUIRED
        for context in (accepting, connecting):
            context.minimum_version = ssl.TLSVersion.TLSv1_2
            if settings.sip_cert:
                _present(context, settings.sip_cert, settings.sip_key)
        return accepting, connecting


def _trust(context: ssl.SSLContext, path: Path, option: str) -> None:
    try:
        context.load_verify_locations(path)
    except OSError as error:
        cause = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise RingfenceError(f"Cannot use {option} {path}: {cause}.") from None


def _present(context: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask on the terminal
    except OSError as error:
        cause = error.strerror
        if isinstance(error, ssl.SSLError):
            cause = "they must be a certificate and its own key, in PEM form and with no passphrase"
        raise RingfenceError(f"Cannot use --sip-cert and --sip-key: {cause}.") from None


def cause_of(error: OSError) -> str:
    """Why a connection could not be made, for the operator."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was refused ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed ({error.reason})"
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    return error.strerror or ("it took too long" if isinstance(error, TimeoutError) else "the connection was closed")
