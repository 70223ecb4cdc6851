"""Serves the page on loopback, to whoever has the token."""

import asyncio
import json
import secrets
import socket
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from aiohttp import WSMsgType, web

from segment.errors import InputError
from segment.explorer.core import Explorer
from segment.explorer.uploads import MOST_BYTES, SAMPLES, Uploads
from segment.explorer.views import Message
from segment.explorer.wire import joined

PAGE = Path(__file__).with_name("page")
TYPES = {".js": "text/javascript", ".css": "text/css"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def _in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Unlike an executor's, the thread does not hold up the program's end."""
    outcome: Future[Any] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*arguments))
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class Server:
    def __init__(self, explorer: Explorer, uploads: Uploads, port: int) -> None:
        self._explorer, self._uploads, self._token = explorer, uploads, secrets.token_urlsafe(24)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"cannot listen on port {port}; choose another --port") from error
        port = self._socket.getsockname()[1]
        self._hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # for each image
        self._answers: dict[asyncio.Task[None], bool] = {}  # whether each is to an edit
        self.address = f"http://127.0.0.1:{port}/?token={self._token}"

    async def serve(self, stop: asyncio.Event) -> None:
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/", self._page)
        app.router.add_get("/{token}/socket", self._talk)
        app.router.add_get("/{token}/samples", self._samples)
        app.router.add_get("/{token}/{file}", self._file)
        app.router.add_post("/{token}/upload", self._upload)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await stop.wait()
        await runner.cleanup()
        await asyncio.gather(*(task for task, is_edit in self._answers.items() if is_edit))

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """The token is in the path, not a cookie, which other local servers would be sent too."""
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        token = request.match_info.get("token") or request.query.get("token", "")
        if (
            host not in self._hosts
            or origin not in (None, f"http://{host}")
            or not secrets.compare_digest(token.encode(errors="replace"), self._token.encode())
        ):
            raise web.HTTPForbidden(text="Open the address that segment explore printed.")
        response = await handler(request)
        if not response.prepared:
            response.headers.update(HEADERS)
        return response

    async def _page(self, request: web.Request) -> web.Response:
        text = (PAGE / "index.html").read_text("utf-8").replace("TOKEN", self._token)
        return web.Response(text=text, content_type="text/html")

    async def _file(self, request: web.Request) -> web.Response:
        for path in PAGE.iterdir():
            if path.name == request.match_info["file"] and path.suffix in TYPES:
                return web.Response(body=path.read_bytes(), content_type=TYPES[path.suffix])
        raise web.HTTPNotFound

    async def _samples(self, request: web.Request) -> web.Response:
        return web.json_response({"names": list(SAMPLES), "mostBytes": MOST_BYTES})

    async def _upload(self, request: web.Request) -> web.Response:
        try:
            if sample := request.query.get("sample"):
                entry, is_new = await _in_thread(self._uploads.sample, sample)
            else:
                if (request.content_length or 0) > MOST_BYTES:
                    raise web.HTTPRequestEntityTooLarge(MOST_BYTES, request.content_length or 0)
                with self._uploads.draft() as file:
                    async for chunk in request.content.iter_chunked(1 << 20):
                        if file.tell() + file.write(chunk) > MOST_BYTES:
                            raise web.HTTPRequestEntityTooLarge(MOST_BYTES, file.tell())
                    name = request.query.get("name", "")
                    entry, is_new = await _in_thread(self._uploads.keep, file, name)
        except (InputError, OSError) as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        return web.json_response({"entry": entry.summary(), "isNew": is_new})

    def _turn_of(self, asked: Message) -> AbstractAsyncContextManager[Any]:
        """An image's requests are answered in the order that they came, even if their page goes.

        So a page sends each edit as it is made, and holds none back that a reload could lose.
        """
        if asked.get("ask") in ("show", "edit", "remove"):
            return self._turns[str(asked.get("item"))]
        return self._turns["classes"] if asked.get("ask") == "change_classes" else nullcontext()

    async def _talk(self, request: web.Request) -> web.WebSocketResponse:
        channel, loop = web.WebSocketResponse(compress=False), asyncio.get_running_loop()
        await channel.prepare(request)

        async def send(frame: bytes) -> None:
            with suppress(ConnectionError):
                await channel.send_bytes(frame)

        def tell(message: Message) -> None:
            with suppress(RuntimeError):  # the server has stopped
                asyncio.run_coroutine_threadsafe(send(joined(message)), loop)

        async def answer(asked: Message) -> None:
            async with self._turn_of(asked):
                tell(await _in_thread(self._explorer.answer, asked))

        self._explorer.listeners.append(tell)
        try:
            async for frame in channel:
                with suppress(ValueError):
                    if frame.type == WSMsgType.TEXT and isinstance(
                        asked := json.loads(frame.data), dict
                    ):
                        task = asyncio.create_task(answer(asked))
                        self._answers[task] = asked.get("ask") in ("edit", "change_classes")
                        task.add_done_callback(self._answers.pop)
        finally:
            self._explorer.listeners.remove(tell)
        return channel
