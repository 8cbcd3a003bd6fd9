"""Serving the lab on loopback, to its own page only, at an address that holds a secret token."""

import contextlib
import os
import re
import secrets
import shutil
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

import gridworlds as gw
from gridworlds.lab.analysis import WorldSummary
from gridworlds.lab.session import UndoStack, Version
from gridworlds.support.interrupts import before_forced_exit

LOOPBACK = "127.0.0.1"
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2">'
    '<path d="M0 0h2v2H0z" fill="#0072b2"/><path d="M1 0h1v1H0v1h1z" fill="#9fd4f2"/></svg>'
)
_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, as a tunnel may change it
_PATH = re.compile(r"/|/favicon\.ico|/_nicegui_ws/socket\.io/|/_nicegui/\d[\w.]*(/\w[\w.@+-]*)+")
"""The page, its socket, and NiceGUI's own scripts and fonts. No part of a path may be `..`."""

_OWN_CONTENT = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
_HEADERS = [("X-Content-Type-Options", "nosniff"), ("Referrer-Policy", "same-origin")]


def serve(
    history: UndoStack,
    port: int,
    on_ready: Callable[[str], object],
    on_edit: Callable[[Version], object] = lambda _: None,
    *,
    browser: bool = False,
    framed: bool = False,
) -> None:
    """Serve until Ctrl-C. Port 0 is any free one, and `on_ready` is told the page's address.

    `browser` opens the page. Only a lab that is `framed` may be shown inside another page.
    """

    def announce() -> None:
        on_ready(url)
        if browser:
            _open_in_browser(url, Path(private_folder))

    with (
        contextlib.suppress(KeyboardInterrupt),
        _listen(port) as listener,
        tempfile.TemporaryDirectory() if browser else contextlib.nullcontext("") as private_folder,
        before_forced_exit(lambda: browser and shutil.rmtree(private_folder)),
    ):
        token = secrets.token_hex(16)
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        app = _build_app(history, token, announce, on_edit, framed=framed)
        policy = _OWN_CONTENT if framed else f"{_OWN_CONTENT}; frame-ancestors 'none'"
        for gamma, step in (0.99, 0), (1, 1):  # load the solvers, so that no edit has to wait
            WorldSummary(gw.lake(20, seed=0).replace(gamma=gamma, rewards={"step": step}))
        WorldSummary(history.present.spec)
        config = uvicorn.Config(
            app,
            ws="wsproto",
            ws_per_message_deflate=False,  # on loopback, compressing only costs time
            headers=[*_HEADERS, ("Content-Security-Policy", policy)],
            log_level="warning",
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([listener])


def _open_in_browser(url: str, private_folder: Path) -> None:
    """By way of a file, as Jupyter does, since other users can read a program's arguments."""
    page = private_folder / "lab.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url={url}">', "utf-8")
    # Opening a browser can block until it closes.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]  # os.strerror lacks Windows' codes
        raise gw.GridError(
            f"cannot listen on port {port}: {cause}; "
            "choose another, or leave --port out for any that is free"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small updates wait 40 ms
    return listener


def _build_app(
    history: UndoStack,
    token: str,
    on_ready: Callable[[], object],
    on_edit: Callable[[Version], object],
    *,
    framed: bool,
) -> FastAPI:
    # As it is imported, NiceGUI would look for saved state in the working folder, or in Redis.
    os.environ.update(NICEGUI_STORAGE_PATH=os.devnull, NICEGUI_REDIS_URL="")
    from nicegui import app, ui

    from gridworlds.lab.ui import add_page

    add_page(history, on_edit, framed=framed)
    app.on_startup(on_ready)
    outer = FastAPI(openapi_url=None)
    outer.add_middleware(Guard, token)
    ui.run_with(
        outer,
        mount_path=f"/{token}",
        title="gridworlds lab",
        favicon=_ICON,
        language="en-GB",
        tailwind=False,
        reconnect_timeout=10,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    return outer


class Guard:
    """Middleware that refuses other hosts and origins, and any path but the page's own.

    Listening on loopback keeps other machines out, but not other sites: any page in the user's
    browser can open a websocket to localhost, or point its own host name there. Nor does it keep
    out the machine's other users. The token does, and it is in the path, not in a cookie, since a
    browser sends a cookie to every port.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else _refusal(scope, self._token)
        if refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await refusal(scope, receive, send)


def _refusal(scope: Scope, token: str) -> PlainTextResponse | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _HOST.fullmatch(host):
        return PlainTextResponse("The lab answers only as 127.0.0.1 or localhost.", 403)
    if any(origin != f"http://{host}" for origin in headers.getlist("origin")):
        return PlainTextResponse("The lab answers only its own page.", 403)
    offered, slash, rest = scope["path"].removeprefix("/").partition("/")
    if not secrets.compare_digest(offered.encode(errors="replace"), token.encode()):
        # On a 403, a tab of an earlier lab would reload, and so lose the text that it still shows.
        return PlainTextResponse("Open the whole address that the lab printed, token and all.", 404)
    if not _PATH.fullmatch(slash + rest or "/"):
        return PlainTextResponse("The lab has only one page.", 404)
    return None
