"""Real servers, in this process, for Python's web apps."""

import inspect
import socket
import threading

import uvicorn
from werkzeug.serving import make_server


class Servers:
    """Uvicorn and Werkzeug, serving whichever app a test has last given."""

    def __init__(self):
        async def on_asgi(scope, receive, send):
            await self._app(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(on_asgi, interface="asgi3", lifespan="off", log_level="critical")
        self._uvicorn = uvicorn.Server(config)
        self._werkzeug = make_server("127.0.0.1", 0, lambda *it: self._app(*it), threaded=True)
        self._ports = {"asgi": listener.getsockname()[1], "wsgi": self._werkzeug.port}
        self._threads = [
            threading.Thread(target=self._uvicorn.run, args=[[listener]], daemon=True),
            threading.Thread(target=self._werkzeug.serve_forever, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def serve(self, app):
        self._app = app
        is_asgi = inspect.iscoroutinefunction(type(app).__call__)
        return f"http://127.0.0.1:{self._ports['asgi' if is_asgi else 'wsgi']}"

    def stop(self):
        self._uvicorn.should_exit = True
        self._werkzeug.shutdown()
        self._werkzeug.server_close()
        for thread in self._threads:
            thread.join(10)
