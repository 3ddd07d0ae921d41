"""The payer's operations, as in payer.mjs."""

import re
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx

import farebox


def camel(value):
    """Quotes, budgets and entries are in snake_case throughout, as are the options in messages."""
    if isinstance(value, list):
        return [camel(item) for item in value]
    if isinstance(value, dict):
        assert all(key.islower() for key in value)
        return {_camel(key): camel(item) for key, item in value.items()}
    return re.sub("`.*?`", lambda name: _camel(name[0]), value) if isinstance(value, str) else value


def _camel(name):
    return re.sub("_(.?)", lambda match: match[1].upper(), name)


class Paying:
    """One paid call, with the pair of methods that the engine expects."""

    def __init__(self, payer, given, script):
        self.payer, self.given, self.script = payer, given, script
        self.options = {
            "idempotency_key": given.get("idempotencyKey"),
            "on_before_pay": lambda quote: script.call("approve", camel(quote)),
        }

    async def run(self):
        with self._outcome():
            self.outcome = await self.pay()
        return self.outcome

    def run_sync(self):
        with self._outcome():
            self.outcome = self.pay_sync()
        return self.outcome

    @contextmanager
    def _outcome(self):
        try:
            yield
        except farebox.FareboxError as error:
            names = ["code", "message", "rule", "remaining", "payment"]
            self.outcome = camel({name: getattr(error, name, None) for name in names})


class CallTool(Paying):
    def pay(self, method="call_tool"):
        def call_tool(_name, _arguments, meta=None):
            return self.script.call("paid" if meta else "unpaid", meta)

        client, call = SimpleNamespace(call_tool=call_tool), getattr(self.payer, method)
        return call(
            client,
            "forecast",
            self.given["arguments"],
            seller=self.given.get("seller"),
            **self.options,
        )

    def pay_sync(self):
        return self.pay("call_tool_sync")


class SendMessage(Paying):
    def pay(self, method="send_message"):
        def send(message):
            return self.script.call("paid" if "metadata" in message else "unpaid", message)

        message = {"parts": [{"data": self.given["arguments"]}]}
        return getattr(self.payer, method)(send, message, seller=self.given["url"], **self.options)

    def pay_sync(self):
        return self.pay("send_message_sync")


class Fetch(Paying):
    async def pay(self):
        return (await self._get(httpx.AsyncClient)).text

    def pay_sync(self):
        return self._get(httpx.Client).text

    def _get(self, kind):
        def answer(request):
            ours = ("payment", "x-payment", "sign-in")
            headers = [pair for pair in request.headers.items() if pair[0].startswith(ours)]
            reply = self.script.http(request.method, str(request.url), headers, "")
            return httpx.Response(reply["status"], content=reply["body"].encode())

        client = kind(transport=self.payer.transport(httpx.MockTransport(answer)))
        return client.get(self.given["url"], extensions=self.options)


class Broken(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __iter__(self):
        raise httpx.ReadError("cut")
        yield

    async def __aiter__(self):
        for chunk in self:
            yield chunk


class Browse(Paying):
    """Follows redirects. A reply may have `headers`, and a body that `isCut`."""

    async def pay(self):
        response = await self._send(httpx.AsyncClient)
        with suppress(httpx.ReadError):
            return f"{response.status_code} {(await response.aread()).decode()}"
        return f"{response.status_code} cut short"

    def pay_sync(self):
        response = self._send(httpx.Client)
        with suppress(httpx.ReadError):
            return f"{response.status_code} {response.read().decode()}"
        return f"{response.status_code} cut short"

    def _send(self, kind):
        def answer(request):
            ours = ("payment", "x-payment", "sign-in")
            headers = [pair for pair in request.headers.items() if pair[0].startswith(ours)]
            reply = self.script.http(request.method, str(request.url), headers, "")
            body = Broken() if reply.get("isCut") else httpx.ByteStream(reply["body"].encode())
            return httpx.Response(reply["status"], headers=reply.get("headers"), stream=body)

        client = kind(transport=self.payer.transport(httpx.MockTransport(answer)))
        request = client.build_request("GET", self.given["url"], extensions=self.options)
        return client.send(request, stream=True, follow_redirects=True)


def _paying(kind):
    return lambda *call: (kind(*call).run, (), lambda outcome: outcome)


PAYER_OPERATIONS = {
    "quote": lambda payer, given, _: (payer.quote, given["challenge"], camel),
    "budget": lambda payer, *_: (payer.budget, (), camel),
    "history": lambda payer, *_: (payer.history, (), camel),
    "callTool": _paying(CallTool),
    "fetch": _paying(Fetch),
    "browse": _paying(Browse),
    "sendMessage": _paying(SendMessage),
}
