"""`serve`: the checks, and the parts put together."""

import ipaddress
import logging
import os
import socket
from pathlib import Path
from typing import Any

from incremental_ner.core import SettingsError
from incremental_ner.core.extras import require
from incremental_ner.core.settings import ByType, check_min_score

from . import TOKEN
from .following import Following

logger = logging.getLogger(__name__)


def serve(
    model: str | Path, *, host: str = "127.0.0.1", port: int = 8000, min_score: ByType = 0.0, **opening: Any
) -> None:
    """Answer HTTP requests until the process is stopped. `opening` has the keywords of `from_pretrained`.

    On any address but loopback, clients must give the token that is in the environment, as INCREMENTAL_NER_TOKEN.
    """
    require("serve", "serve", "fastapi", "uvicorn")
    token = os.environ.get(TOKEN, "").strip()
    with _bound(host, port, has_token=bool(token)) as listener:
        import uvicorn

        from .app import application

        current = Following(model, opening)
        check_min_score(min_score, current.ner.labels)
        # uvicorn's log of requests has their addresses, in which a client may have put text.
        config = uvicorn.Config(application(current, token, min_score), log_level="warning", access_log=False)
        name = f"[{host}]" if ":" in host else host
        listener.listen(config.backlog)
        logger.info("Serving %s on http://%s:%d", current.described(), name, listener.getsockname()[1])
        with current.watching():
            uvicorn.Server(config).run([listener])


def _bound(host: str, port: int, *, has_token: bool) -> socket.socket:
    """Before the model is loaded, so that a port in use is reported at once. Until then, it accepts nothing."""
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise SettingsError(f"The port is {port!r}. Give a number from 1 to 65535, or 0 for any free one.")
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise SettingsError(f"Other machines can reach {host}, so it needs a token. Put a long secret in {TOKEN}.")
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"{host}, port {port}, cannot be used: {error}. Choose another --host or --port.") from None
    return listener
