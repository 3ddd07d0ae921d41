"""What is Python's own in `farebox.checkout`. The parity test covers the tools themselves."""

import asyncio
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from mcp.types import CallToolRequestParams

import farebox
from farebox.checkout import create_checkout_access, create_checkout_tools

PASSWORD = "a long enough password"


@pytest.fixture(scope="module")
def merchant():
    main = Path(__file__).parents[3] / "examples/merchant/main.mjs"
    with subprocess.Popen(["node", main], stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[-1]
        server.kill()


class Shop:
    def __init__(self, merchant, **options):
        store = farebox.memory_store()
        access = create_checkout_access(store=store)
        access.set_password_sync("buyer", PASSWORD)
        self.key = access.create_key_sync(buyer="buyer")["key"]
        self.merchant = merchant
        self.ahead = 0
        self.tools = create_checkout_tools(
            public_url="https://pay.example",
            store=store,
            allow_private_addresses=[merchant],
            lease_seconds=600,
            now=lambda: time.time() * 1000 + self.ahead,
            **options,
        )

    async def call(self, name, **arguments):
        params = CallToolRequestParams(name=f"farebox_{name}", arguments=arguments)
        return (await self.tools.handle_tool_call(params, key=self.key))["structuredContent"]

    async def agree(self, url):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self.tools.asgi_pages)) as pages:
            form = (await pages.get(url)).text
            fields = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', form))
            await pages.post(url, data={**fields, "password": PASSWORD, "answer": "approve"})

    async def request(self):
        link = await self.call("add_payment_method")
        await self.agree(link["url"])
        return await self.call(
            "request_transaction",
            idempotencyKey="one",
            merchantOrigin=self.merchant,
            setupLinkId=link["setupLink"]["id"],
            checkout={"line_items": [{"item": {"id": "ebook"}, "quantity": 1}]},
        )

    async def buy(self):
        view = await self.request()
        await self.agree(view["nextAction"]["approvalUrl"])
        return await self.call("get_transaction", transactionId=view["transactionId"])


@pytest.mark.parametrize("interface", ["asgi", "wsgi"])
async def test_the_form_that_declines_has_no_password_and_cannot_approve(merchant, interface):
    shop = Shop(merchant)
    view = await shop.request()
    url = view["nextAction"]["approvalUrl"]
    asgi = httpx.AsyncClient(transport=httpx.ASGITransport(shop.tools.asgi_pages))
    wsgi = httpx.Client(transport=httpx.WSGITransport(shop.tools.wsgi_pages))

    async def send(method, **options):
        if interface == "asgi":
            return await asgi.request(method, url, follow_redirects=True, **options)
        return await asyncio.to_thread(wsgi.request, method, url, follow_redirects=True, **options)

    [form] = [it for it in (await send("GET")).text.split("<form") if ">Decline<" in it]
    assert "password" not in form
    fields = re.findall(r'name="(\w+)" value="(\w+)"', form)
    assert [value for name, value in fields if name == "answer"] == ["decline"]
    assert "You declined this purchase" in (await send("POST", data=dict(fields))).text
    view = await shop.call("get_transaction", transactionId=view["transactionId"])
    assert view["payment"]["denial"]["code"] == "declined_by_buyer"


class DecliningVault:
    name = "com.example.token"

    def __init__(self):
        self.revoked = []

    async def create_credential(self, request):
        credential = {"type": "token", "token": "tok_decline"}
        return {"credential": credential, "reference": f"for {request['amount_minor']}"}

    def revoke(self, issued):
        self.revoked.append(issued["reference"])


async def test_a_handler_may_be_an_object_with_async_methods(merchant):
    vault = DecliningVault()
    view = await Shop(merchant, payment_handlers=[vault]).buy()
    assert view["payment"]["denial"]["code"] == "payment_declined"
    assert vault.revoked == ["for 1000"]


@contextmanager
def on_a_thread(tools):
    stop = tools.start_reconciler(every_seconds=0.05)
    yield
    stop()


@contextmanager
def on_this_loop(tools):
    task = asyncio.create_task(tools.run_reconciler(every_seconds=0.05))
    yield
    task.cancel()


@pytest.mark.parametrize("reconciling", [on_a_thread, on_this_loop])
async def test_the_reconciler_wakes_a_long_poll(merchant, reconciling):
    shop = Shop(merchant)
    ready = await shop.buy()
    httpx.post(ready["nextAction"]["continueUrl"], trust_env=False)
    shop.ahead = 60_000
    with reconciling(shop.tools):
        view = await shop.call(
            "get_transaction",
            transactionId=ready["transactionId"],
            since=ready["version"],
            waitSeconds=22,
        )
    assert view["order"]["outcome"] == "confirmed"


@pytest.mark.parametrize("reconciling", [on_a_thread, on_this_loop])
async def test_the_reconciler_outlives_a_pass_that_fails(reconciling, capsys):
    loop, failed = asyncio.get_running_loop(), asyncio.Queue()

    def broken(_):
        loop.call_soon_threadsafe(failed.put_nowait, None)
        raise OSError("no entropy")

    with reconciling(create_checkout_tools(public_url="https://pay.example", random=broken)):
        for _ in range(2):
            await asyncio.wait_for(failed.get(), 60)
    assert "no entropy" in capsys.readouterr().err


def test_the_tools_are_listed_under_either_spelling_of_their_prefix():
    for name in ("tool_prefix", "toolPrefix"):
        checkout = create_checkout_tools(public_url="https://pay.example", **{name: "sapiom_"})
        assert checkout.tools[0]["name"] == "sapiom_check_transaction_compatibility"


def test_a_bad_option_is_named_in_snake_case():
    with pytest.raises(farebox.ConfigError, match="`public_url` is missing"):
        create_checkout_tools()
    with pytest.raises(farebox.ConfigError, match=r"`payment_handlers\[0\].create_credential`"):
        create_checkout_tools(public_url="https://pay.example", payment_handlers=[{"name": "a.b"}])
