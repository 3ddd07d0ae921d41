"""`farebox dashboard`: a server that hands each request to the core."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .._engine.services import SellerCliService
from . import terminal
from .flags import Flags, bad_setting, code_of
from .seller import open_service


def serve_dashboard(flags: Flags) -> int:
    port = flags.get("port", "0").strip()
    if not (port.isdecimal() and int(port) <= 65_535):
        raise bad_setting("--port", "must be a whole number up to 65535")
    with open_service(flags) as service:
        try:
            server = ThreadingHTTPServer(("127.0.0.1", int(port)), _handler_for(service))
        except OSError as error:
            problem = f"cannot be listened on ({code_of(error)}). Choose another, or leave it out"
            raise bad_setting("--port", problem) from None
        with server:
            terminal.write(service.welcome_sync(server.server_port))
            server.serve_forever()
    return 0


def _handler_for(service: SellerCliService) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        # A browser opens connections that it may never use, and each holds a thread.
        timeout = 60

        def answer(self) -> None:
            page = service.dashboard_sync(
                {
                    "method": self.command,
                    "target": self.path,
                    "host": self.headers["host"],
                    "cookie": self.headers["cookie"],
                }
            )
            body = page["body"].encode()
            self.send_response(page["status"])
            for name, value in [*page["headers"], ("content-length", str(len(body)))]:
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

        def handle(self) -> None:
            with suppress(ConnectionError):  # The browser has moved on.
                super().handle()

        def log_message(self, format: str, *arguments: object) -> None:
            """A request's address may hold the token."""

    return Handler
