import re

import httpx
import pytest

from farebox import FareboxError
from farebox.checkout import create_checkout_access, create_checkout_tools
from farebox.sqlite import sqlite_store

PASSWORD = "crème & brûlée 100%"
ADD, LIST = {"name": "farebox_add_payment_method"}, {"name": "farebox_list_payment_methods"}


@pytest.fixture
def store(tmp_path):
    return sqlite_store(tmp_path / "checkout.db")


def form(page, password):
    return {"csrf": re.search(r'name="csrf" value="(\w+)"', page.text)[1], "password": password}


def test_wsgi_pages_add_a_method_only_with_the_password(store):
    access = create_checkout_access(store=store)
    created = access.create_key_sync(buyer="Ada", label="laptop")
    key = created["key"]
    assert access.set_password_sync(" ADA ", PASSWORD) == {"buyer": "ada"}
    checkout = create_checkout_tools(public_url="https://pay.example", store=store)
    url = checkout.handle_tool_call_sync(ADD, key=key)["structuredContent"]["url"]

    browser = httpx.Client(transport=httpx.WSGITransport(checkout.wsgi_pages))
    page = browser.get(url)
    assert "password is wrong" in browser.post(url, data=form(page, key)).text
    elsewhere = {"sec-fetch-site": "cross-site"}
    assert browser.post(url, data=form(page, PASSWORD), headers=elsewhere).status_code == 403
    assert browser.post(url, content=b"\xff" * (1 << 20)).status_code == 413
    assert browser.get("https://pay.example/setup/%ff").status_code == 404
    assert checkout.handle_tool_call_sync(LIST, key=key)["structuredContent"]["data"] == []
    done = browser.post(url, data=form(page, PASSWORD), follow_redirects=True)
    assert "Payment method added" in done.text

    assert access.identify_sync(key) == {"role": "buyer", "buyer": "ada"}
    assert access.revoke_key_sync(created["id"]) == access.list_keys_sync()[0]
    assert access.identify_sync(key) is None


async def test_asgi_pages_read_a_body_in_pieces_and_only_so_far(store):
    access = create_checkout_access(store=store)
    key = (await access.create_key(buyer="ada"))["key"]
    await access.set_password("ada", PASSWORD)
    checkout = create_checkout_tools(public_url="https://pay.example", store=store)
    url = (await checkout.handle_tool_call(ADD, key=key))["structuredContent"]["url"]

    async def endless():
        while True:
            yield b"x" * 1000

    async def bytewise(fields):
        for byte in str(httpx.QueryParams(fields)).encode():
            yield bytes([byte])

    async with httpx.AsyncClient(transport=httpx.ASGITransport(checkout.asgi_pages)) as browser:
        page = await browser.get(url)
        assert (await browser.post(url, content=endless())).status_code == 413
        assert (await browser.post(url, content=bytewise(form(page, PASSWORD)))).status_code == 303
    assert len((await checkout.handle_tool_call(LIST, key=key))["structuredContent"]["data"]) == 1


async def test_the_operator_manages_keys(store):
    access = create_checkout_access(store=store)
    created = await access.create_key(platform=True)
    assert await access.identify(created["key"]) == {"role": "platform"}
    assert (await access.revoke_key(created["key"]))["revoked_at"] is not None
    assert [key["id"] for key in await access.list_keys()] == [created["id"]]
    with pytest.raises(FareboxError, match="12 to 256 characters"):
        await access.set_password("ada", "first line\nand the second")
