"""Plays the cases through the Python API. Usage: python.py asyncio|blocking"""

import asyncio
import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from checkout import Checkout, checkout_operations
from payer import PAYER_OPERATIONS
from script import Script
from web import Agent, Page, Site

import farebox

BLOCKING = sys.argv[1] == "blocking"

SERVICES = {
    # Background work goes by real timers, so its effects would fall anywhere in a trace.
    "gate": lambda **options: farebox.create_payment_gate(**options, _foreground=True),
    "payer": farebox.create_payer,
    "facilitator": farebox.create_facilitator,
    "checkout": lambda **options: Checkout(camel, **options),
}


def paid_tool(gate, given, script):
    def fulfill(context):
        if "usage" in given:
            context.charge(given["usage"])
        run = {name: item for name, item in context.items() if name not in ("params", "charge")}
        return script.call("run", camel(run))

    options = {snake(name): given.get(name) for name in ["resourceUrl", "hasOutputSchema"]}
    return farebox.create_mcp_payment_tool(gate=gate, fulfill=fulfill, **options)


def site(gate, given, script):
    def respond():
        payment = farebox.get_payment()
        if "usage" in given:
            payment.charge(given["usage"])
        run = {name: item for name, item in payment.items() if name != "charge"}
        return script.call("run", camel(run))

    return Site(gate, keywords(given["options"], script), respond, script.has_opened_tab)


def agent(gate, given, script):
    options = keywords(given["options"], script)
    fulfill = options["fulfill"]
    return Agent(gate, options | {"fulfill": lambda run: fulfill(camel(run))}, script)


def keywords(options, script):
    return {snake(name): value for name, value in revive(options, script).items()}


class Keywords(dict):
    pass


def by_name(method, given):
    return method, Keywords({snake(name): item for name, item in given.items()}), all_camel


#: Each gives the async method, its argument, tuple or `Keywords`, and what respells its result.
OPERATIONS = {
    **PAYER_OPERATIONS,
    "describe": lambda gate, given, _: (gate.describe, given["url"], dict),
    "landingPage": lambda gate, given, _: (Page(gate).render, given["subject"], str),
    "http": lambda gate, given, script: (site(gate, given, script).fetch, given, dict),
    "a2a": lambda gate, given, script: (
        agent(gate, given, script).send,
        (given["message"], given.get("task"), given.get("a2aVersion")),
        list,
    ),
    "challenge": lambda gate, given, _: (gate.challenge, given.get("url"), camel),
    "verify": lambda gate, given, _: (gate.verify, given["payment"], camel),
    "verifyObject": lambda gate, given, _: (gate.verify_object, given["payment"], camel),
    "selfTest": lambda gate, *_: (gate.self_test, (), dict),
    "sales": lambda gate, given, _: by_name(gate.sales, given),
    "totals": lambda gate, given, _: by_name(gate.totals, given),
    "refund": lambda gate, given, _: by_name(gate.refund, given),
    "reconcileSales": lambda gate, *_: (gate.reconcile, (), dict),
    "claimChannels": lambda gate, *_: (gate.claim_channels, (), all_camel),
    "supported": lambda facilitator, *_: (facilitator.supported, (), dict),
    "facilitatorVerify": lambda facilitator, given, _: (facilitator.verify, given["request"], dict),
    "settle": lambda facilitator, given, _: (facilitator.settle, given["request"], dict),
    "mcp": lambda gate, given, script: (
        paid_tool(gate, given, script).handle_tool_call,
        (given["params"], given.get("headers")),
        dict,
    ),
    **checkout_operations(lambda value: camel(value)),
}

#: These take keywords where TypeScript takes one object.
KEYWORD_FUNCTIONS = {"toMcpPaymentResponse", "buildMcpPaymentMeta", "verifyAuthorization"}

#: httpx adds these itself, as `fetch` would later.
CLIENT_HEADERS = {"host", "accept-encoding", "connection", "content-length", "user-agent"}


def snake(name):
    return re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name)


def camel_name(name):
    assert name.islower(), f"{name} is one of our own names, and should be in snake_case"
    return re.sub("_(.?)", lambda match: match[1].upper(), name)


def camel(value):
    return {camel_name(key): all_camel(it) if key == "pass_" else it for key, it in value.items()}


def all_camel(value):
    if isinstance(value, dict):
        return {camel_name(key): all_camel(item) for key, item in value.items()}
    return [all_camel(item) for item in value] if isinstance(value, list) else value


def revive(value, script):
    if isinstance(value, list):
        return [revive(item, script) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("$call") == "onEvent":
        return lambda event: script.call("onEvent", all_camel(event))
    if "$call" in value:
        return lambda argument: script.call(value["$call"], argument)
    if "$observe" in value:
        return lambda event: script.observe(value["$observe"], camel(event))
    return {key: revive(item, script) for key, item in value.items()}


def create(script):
    def answer(request):
        headers = [
            (name, value)
            for name, value in request.headers.items()
            if name not in CLIENT_HEADERS and (name, value) != ("accept", "*/*")
        ]
        reply = script.http(request.method, str(request.url), headers, request.content.decode())
        if "fails" in reply:
            raise (httpx.ConnectError if reply["fails"] == "unsent" else httpx.ReadError)("")
        return httpx.Response(reply["status"], content=reply["body"].encode())

    scene = script.scene
    client = httpx.Client if BLOCKING else httpx.AsyncClient
    return SERVICES[scene["service"]](
        **{snake(name): value for name, value in revive(scene["options"], script).items()},
        store=farebox.memory_store() if scene["store"] == "memory" else script,
        now=lambda: script.clock,
        random=script.random,
        on_error=lambda _, info: script.observe("onError", info),
        http=client(transport=httpx.MockTransport(answer), trust_env=False),
    )


def call_function(name, given):
    function = getattr(farebox, snake(name))
    if name in KEYWORD_FUNCTIONS:
        return function(**{snake(key): item for key, item in given.items()})
    return function(given)


async def operate(method, argument, respell):
    arguments, named = argument if isinstance(argument, tuple) else (argument,), {}
    if isinstance(argument, Keywords):
        arguments, named = (), argument
    if BLOCKING:
        twin = getattr(method.__self__, f"{method.__name__}_sync")
        return respell(await asyncio.to_thread(twin, *arguments, **named))
    return respell(await method(*arguments, **named))


def describe(error):
    return {
        "name": type(error).__name__,
        "code": error.code,
        # Messages name options in each language's own spelling.
        "message": re.sub(r"`[a-z_.]+`", lambda match: camel_name(match[0]), str(error)),
        "retryAfterSeconds": getattr(error, "retry_after_seconds", None),
    }


async def play(scene, turns):
    script, service = Script(scene), None
    async with turns:
        for step in scene["steps"]:
            script.begin(step)
            try:
                if "function" in step:
                    value = call_function(step["function"], step["input"])
                else:
                    service = service or create(script)
                    operation = OPERATIONS[step["operation"]](service, step["input"], script)
                    value = await operate(*operation)
                script.trace["results"].append({"value": value})
            except farebox.FareboxError as error:
                script.trace["results"].append({"error": describe(error)})
    return script.trace


async def play_all(cases, at_once):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(at_once))
    turns = asyncio.Semaphore(at_once)
    return await asyncio.gather(*(play(scene, turns) for scene in cases))


request = json.load(sys.stdin.buffer)
time.time_ns = lambda: request["realTime"] * 1_000_000
json.dump(asyncio.run(play_all(request["cases"], request["atOnce"])), sys.stdout)
