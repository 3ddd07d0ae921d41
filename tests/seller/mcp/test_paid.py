"""What `@paid` does beyond matrix.test.mjs, on servers in this process."""

import asyncio
import subprocess
import sys
import threading
import uuid
from datetime import date
from typing import Annotated

import fastmcp
import mcp
import pytest
from fastmcp.server.middleware.caching import ResponseCachingMiddleware
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, ConfigDict, Field, SecretStr

from farebox import ConfigError, FareboxError, get_payment, paid
from farebox._runtimes.call import to_json
from rig.shop import Seller, header_of, pay, refusal_of


class Shop(Seller):
    def __init__(self, server):
        super().__init__()
        self.server = server

    async def call(self, name, arguments=None, payment=None):
        meta = {"x402/payment": payment} if payment else None
        if isinstance(self.server, MCPServer):
            async with mcp.Client(self.server) as client:
                return await client.call_tool(name, arguments, meta=meta)
        async with fastmcp.Client(self.server) as client:
            return await client.call_tool_mcp(name, arguments or {}, meta=meta)

    async def buy(self, name, arguments=None):
        return await self.call(name, arguments, pay(self.gate))


@pytest.fixture(params=[MCPServer, fastmcp.FastMCP])
def shop(request):
    return Shop(request.param("seller"))


def text_of(result):
    return result.content[0].text


class Trip(BaseModel):
    day: date
    stops: set[str]
    booking: uuid.UUID = Field(default_factory=uuid.uuid4)


class Fare(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date


async def test_models_arrive_validated_and_a_random_default_does_not_spoil_collecting(shop):
    @shop.server.tool()
    @paid(shop.gate)
    def fare(trip: Trip) -> Fare:
        shop.runs.append(trip)
        return Fare(day=trip.day)

    trip, payment = {"day": "2027-01-02", "stops": ["a", "b"]}, pay(shop.gate)
    first = await shop.call("fare", {"trip": trip}, payment)
    assert first.structured_content == {"day": "2027-01-02"}
    assert await shop.call("fare", {"trip": trip}, payment) == first
    other = await shop.call("fare", {"trip": trip | {"stops": ["c"]}}, payment)
    assert refusal_of(other) == "tx_already_used"
    assert [trip.stops for trip in shop.runs] == [{"a", "b"}]


async def test_an_aliased_parameter_reaches_the_function(shop):
    @shop.server.tool()
    @paid(shop.gate)
    def route(origin: Annotated[str, Field(alias="from")]) -> str:
        return origin

    assert text_of(await shop.buy("route", {"from": "Oslo"})) == "Oslo"


async def test_a_method_can_be_paid(shop):
    class Weather:
        sky = "clear"

        @paid(shop.gate)
        async def forecast(self, city: str) -> str:
            return f"{self.sky} in {city}"

    shop.server.tool()(Weather().forecast)
    assert text_of(await shop.buy("forecast", {"city": "Oslo"})) == "clear in Oslo"


async def test_one_function_under_two_names_is_two_tools(shop):
    @paid(shop.gate)
    def forecast() -> str:
        return "clear"

    for name in ["today", "tomorrow"]:
        shop.server.tool(name=name)(forecast)
    payment = pay(shop.gate)
    assert text_of(await shop.call("tomorrow", {}, payment)) == "clear"
    assert refusal_of(await shop.call("today", {}, payment)) == "tx_already_used"


async def test_plain_functions_overlap_and_each_sees_its_own_payment(shop):
    together = threading.Barrier(3, timeout=60)

    @shop.server.tool()
    @paid(shop.gate)
    def identify() -> str:
        together.wait()
        return get_payment().idempotency_key

    results = await asyncio.gather(*(shop.buy("identify") for _ in range(3)))
    assert len(set(map(text_of, results))) == 3
    assert not shop.errors


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
async def test_a_result_that_breaks_the_output_schema_is_a_failed_run(shop):
    @shop.server.tool()
    @paid(shop.gate)
    def fare() -> Fare:
        return {"day": 7} if get_payment().attempt == 1 else Fare(day=date(2027, 1, 2))

    payment = pay(shop.gate)
    failed = await shop.call("fare", {}, payment)
    assert failed.meta["farebox/status"]["code"] == "fulfill_failed"
    assert (await shop.call("fare", {}, payment)).structured_content == {"day": "2027-01-02"}
    assert len(shop.settlements) == 1


async def test_a_result_that_holds_a_coroutine_is_a_failed_run(shop):
    forgotten = asyncio.sleep(0)

    @shop.server.tool()
    @paid(shop.gate)
    async def forecast():
        return {"days": [forgotten]} if get_payment().attempt == 1 else "clear"

    payment = pay(shop.gate)
    failed = await shop.call("forecast", {}, payment)
    await forgotten
    assert failed.meta["farebox/status"]["code"] == "fulfill_failed"
    assert text_of(await shop.call("forecast", {}, payment)) == "clear"


async def test_a_mounted_fastmcp_server_charges():
    shop, inner = Shop(fastmcp.FastMCP("outer")), fastmcp.FastMCP("inner")

    @inner.tool
    @paid(shop.gate)
    def forecast(city: str) -> str:
        return city

    shop.server.mount(inner, "weather")
    assert (await shop.call("weather_forecast", {"city": "Oslo"})).is_error
    assert text_of(await shop.buy("weather_forecast", {"city": "Oslo"})) == "Oslo"


@pytest.mark.parametrize("name", ["forecast", "weather_forecast"])
@pytest.mark.parametrize("is_excluded", [False, True])
async def test_fastmcps_cache_never_hands_out_a_paid_result(name, is_excluded):
    cache = ResponseCachingMiddleware(call_tool_settings={"excluded_tools": [name] * is_excluded})
    shop, inner = Shop(fastmcp.FastMCP("outer", middleware=[cache])), fastmcp.FastMCP("inner")
    for server in [shop.server, inner]:
        server.tool(name="forecast")(paid(shop.gate)(lambda: "clear"))
    shop.server.mount(inner, "weather")
    bought = text_of(await shop.buy(name))
    assert bought == "clear" if is_excluded else "`excluded_tools`" in bought
    assert len(shop.settlements) == is_excluded
    assert (await shop.call(name)).is_error


async def test_a_payment_is_bound_to_every_digit_of_a_long_id(shop):
    @shop.server.tool()
    @paid(shop.gate)
    def post(id: int) -> str:
        return str(id)

    payment = pay(shop.gate)
    assert text_of(await shop.call("post", {"id": 2**60}, payment)) == str(2**60)
    assert refusal_of(await shop.call("post", {"id": 2**60 + 1}, payment)) == "tx_already_used"


def test_secret_arguments_stay_apart_where_only_validated_ones_are_told():
    assert to_json({"key": SecretStr("a")}) != to_json({"key": SecretStr("b")})


async def test_outside_a_request_nothing_runs():
    seller = Seller()
    with pytest.raises(FareboxError, match="only for an MCP request"):
        await paid(seller.gate)(lambda: seller.runs.append(1))()
    with pytest.raises(FareboxError, match="inside a paid tool"):
        get_payment()
    assert not seller.runs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": 0.05}, "`price` must be a string"),
        ({"price": "-1"}, "`price`"),
        ({"resourceurl": "mcp://a"}, "Did you mean `resource_url`"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ConfigError, match=message):
        paid(Seller().gate, **options)


def test_the_gate_cannot_be_left_out():
    with pytest.raises(ConfigError, match=r"@paid\(gate\)"):
        paid(lambda: None)


async def test_handle_tool_call_takes_a_payment_from_the_headers(drive):
    seller = Seller()
    headers = {"Payment-Signature": header_of(pay(seller.gate))}
    result = await drive(seller.tool.handle_tool_call, {"name": "forecast"}, headers)
    assert result["_meta"]["x402/payment-response"]["success"]


def test_importing_farebox_imports_no_mcp_package():
    script = "import sys, farebox; assert not {'mcp', 'fastmcp', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_a_result_with_a_lone_surrogate_still_reaches_its_buyer():
    shop = Shop(MCPServer("seller"))

    @shop.server.tool()
    @paid(shop.gate)
    def listing() -> str:
        return b"caf\xe9.txt".decode(errors="surrogateescape")

    assert "caf\ufffd.txt" in (await shop.buy("listing")).model_dump_json()
