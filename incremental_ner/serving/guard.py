"""What a request must pass before its body is read."""

import base64
import hmac
import ipaddress
import json
from contextlib import suppress
from typing import Any

from fastapi import HTTPException, Request

from . import TOKEN

MAX_BODY_BYTES = 1_000_000


def admit(request: Request, token: str) -> None:
    """Without a token, a web page must get no answer, even if its name has been made to resolve to loopback."""
    if token and not hmac.compare_digest(_secret(request), token.encode()):
        remedy = "Give the server's token, as a bearer token or as the password of basic authentication."
        raise HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})
    if not token and not _is_loopback(request.url.hostname or ""):
        raise HTTPException(403, f"Without a token the server answers only as localhost. Start it with {TOKEN} set.")


async def body_of(request: Request) -> dict[str, Any]:
    too_large = HTTPException(413, f"A body can have {MAX_BODY_BYTES:,} bytes. Send the texts in several requests.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(body), dict):
            return value
    raise HTTPException(400, 'The body must be a JSON object, such as {"inputs": "Ida took ibuprofen."}.')


def _secret(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
    with suppress(ValueError):
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == b"basic" else value.strip()
    return b""


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
