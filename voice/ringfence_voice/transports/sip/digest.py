"""Answering a digest challenge (RFC 3261 and 8760)."""

import hashlib
import re
from urllib.request import parse_http_list, parse_keqv_list

from .messages import Message, new_tag

ALGORITHMS = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}
HEADERS = {401: ("WWW-Authenticate", "Authorization"), 407: ("Proxy-Authenticate", "Proxy-Authorization")}


def credentials_for(response: Message, uri: str, user: str, password: str) -> dict[str, str]:
    """The header that meets the first challenge that we can, if there is one."""
    asked, answered = HEADERS.get(response.code, ("", ""))
    for challenge in response.headers.getlist(asked):
        scheme, _, rest = challenge.partition(" ")
        pairs = ["=".join(map(str.strip, each.split("=", 1))) for each in parse_http_list(rest)]
        given = {
            key.lower(): value for key, value in parse_keqv_list([p for p in pairs if p.partition("=")[2]]).items()
        }
        if scheme.lower() == "digest" and (answer := _answer(given, response.method, uri, user, password, new_tag())):
            return {answered: answer}
    return {}


def is_stale(response: Message) -> bool:
    """Whether a challenge says that the password was right, and only the nonce too old."""
    challenges = response.headers.getlist(HEADERS.get(response.code, ("", ""))[0])
    return any(re.search(r'\bstale\s*+=\s*+"?true', each, re.IGNORECASE) for each in challenges)


def _answer(given: dict[str, str], method: str, uri: str, user: str, password: str, cnonce: str) -> str | None:
    algorithm, realm, nonce = given.get("algorithm", "MD5"), given.get("realm", ""), given.get("nonce", "")
    protections = [each.strip() for each in given.get("qop", "auth").split(",")]
    if algorithm.upper() not in ALGORITHMS or "auth" not in protections:
        return None

    def digest(*parts: str) -> str:
        return hashlib.new(ALGORITHMS[algorithm.upper()], ":".join(parts).encode()).hexdigest()

    counted = ("00000001", cnonce, "auth") if "qop" in given else ()
    proof = digest(digest(user, realm, password), nonce, *counted, digest(method, uri))
    quoted = {"username": user, "realm": realm, "nonce": nonce, "uri": uri, "response": proof}
    quoted |= {"opaque": given["opaque"]} if "opaque" in given else {}
    fields = [f"{name}={_quote(value)}" for name, value in quoted.items()] + [f"algorithm={algorithm}"]
    return "Digest " + ", ".join(fields + (["qop=auth", "nc=00000001", f'cnonce="{cnonce}"'] if counted else []))


def _quote(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
