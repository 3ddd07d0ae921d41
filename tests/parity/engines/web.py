"""The twin of web.mjs. HTTP goes through ASGI on asyncio, and through WSGI when blocking."""

import asyncio
from base64 import b64decode, b64encode
from io import BytesIO
from urllib.parse import urlsplit

import farebox
from farebox import asgi, wsgi


class Page:
    def __init__(self, gate):
        self.render_sync = gate.landing_page

    async def render(self, subject):
        return self.render_sync(subject)


class Agent:
    def __init__(self, gate, options, script):
        self.handler = farebox.create_a2a_payment_handler(gate=gate, **options)
        self.on_status = lambda working: script.observe("onStatus", working)

    async def send(self, message, task, version):
        return self.beside_card(
            await self.handler.handle_message(message, task, self.on_status, a2a_version=version)
        )

    def send_sync(self, message, task, version):
        return self.beside_card(
            self.handler.handle_message_sync(message, task, self.on_status, a2a_version=version)
        )

    def beside_card(self, answer):
        return [answer, self.handler.agent_card_extension(), self.handler.agent_card_extensions()]


class Site:
    """`respond` gives the handler's `{status, headers}`, with a `body` or a stream's `chunks`."""

    def __init__(self, gate, options, respond, has_opened_tab):
        self.gate, self.options, self.respond = gate, options, respond
        self.has_opened_tab = has_opened_tab

    async def fetch(self, request):
        async def app(_scope, _receive, send):
            own = self.respond()
            head = {"status": own["status"], "headers": encoded(own["headers"])}
            await send({"type": "http.response.start", **head})
            for chunk in own.get("chunks", []):
                await send(
                    {"type": "http.response.body", "body": chunk.encode(), "more_body": True}
                )
                while not self.has_opened_tab():
                    await asyncio.sleep(0.01)
            await send({"type": "http.response.body", "body": b64decode(own.get("body", ""))})

        url, incoming, sent = urlsplit(request["url"]), asyncio.Queue(), asyncio.Queue()
        length = len(b64decode(request.get("body", "")))
        framing = {"host": url.netloc, "content-length": str(length)}
        scope = {
            "type": "http",
            "method": request["method"],
            "scheme": url.scheme,
            "raw_path": url.path.encode(),
            "query_string": url.query.encode(),
            "headers": encoded({**framing, **request["headers"]}.items()),
        }
        incoming.put_nowait({"type": "http.request", "body": b64decode(request.get("body", ""))})
        await asgi.PaymentMiddleware(app, self.gate, **self.options)(scope, incoming.get, sent.put)
        head = sent.get_nowait()
        body = b"".join(sent.get_nowait().get("body", b"") for _ in range(sent.qsize()))
        headers = [(name.decode(), value.decode()) for name, value in head["headers"]]
        return described(head["status"], headers, body)

    def fetch_sync(self, request):
        def app(_environ, start_response):
            own = self.respond()
            start_response(f"{own['status']} Scripted", own["headers"])
            if "chunks" in own:
                return (chunk.encode() for chunk in own["chunks"])
            return [b64decode(own["body"])]

        url, body, head = urlsplit(request["url"]), b64decode(request.get("body", "")), []
        environ = {
            "REQUEST_METHOD": request["method"],
            "wsgi.url_scheme": url.scheme,
            "HTTP_HOST": url.netloc,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.input": BytesIO(body),
        }
        for name, value in request["headers"].items():
            environ[f"HTTP_{name.upper().replace('-', '_')}"] = value
        paid = wsgi.PaymentMiddleware(app, self.gate, **self.options)
        sent = b"".join(paid(environ, lambda *given: head.extend(given)))
        return described(int(head[0][:3]), head[1], sent)


def encoded(headers):
    return [(name.encode(), value.encode()) for name, value in headers]


def described(status, headers, body):
    """With the headers in the order in which JavaScript lists them."""
    headers = sorted(headers, key=lambda pair: pair[0])
    return {"status": status, "headers": headers, "body": b64encode(body).decode()}
