"""Plays the cases through the WebAssembly component's WIT world, under wasmtime."""

import json
import os
import re
import sys
from collections import deque
from functools import cache
from pathlib import Path

from script import Script
from wasmtime import Config, Engine, Store
from wasmtime.component import Component, Linker, Record, Variant

from farebox._engine.text import dump, url_text

config = Config()
config.cranelift_opt_level = "none"  # Compiling takes longer than the cases do.
engine = Engine(config)
store = Store(engine)
path = Path(__file__).parents[3] / "bindings-component/lib/farebox.wasm"
instance = Linker(engine).instantiate(store, Component.from_file(engine, str(path)))


class Refused(Exception):
    pass


@cache
def export(interface, name):
    parent = instance.get_export_index(store, f"farebox:x402/{interface}@0.1.0")
    return instance.get_func(store, instance.get_export_index(store, name, parent))


def call(interface, name, *arguments):
    return export(interface, name)(store, *arguments)


def unwrap(result):
    """wasmtime gives a `result` as its bare payload."""
    if isinstance(result, Record):
        error = vars(result)
        details = {name: error[name] for name in ["name", "code", "message"]}
        raise Refused(details | {"retryAfterSeconds": error["retry-after-seconds"]})
    return result


def record(**fields):
    made = Record()
    vars(made).update({name.replace("_", "-"): value for name, value in fields.items()})
    return made


def as_header(value):
    """A WIT string holds only text, so anything else is sent as its JSON."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = value[0] if value else None
    return value if value is None or value == url_text(value) else dump(value)


def verification(given):
    return Variant("verify", record(payment=as_header(given["payment"]), url=""))


def tool_call(given):
    fields = record(
        params=dump(given["params"]),
        resource_url=url_text(given.get("resourceUrl", "")),
        headers=list(given.get("headers", {}).items()),
        price=None,
        has_output_schema=given.get("hasOutputSchema", False),
    )
    return Variant("tool-call", fields)


def refund(given):
    options = {name: item for name, item in given.items() if name != "id"}
    return Variant("refund", record(id=given["id"], options=dump(options)))


REQUESTS = {
    "challenge": lambda given: Variant("challenge", url_text(given.get("url", ""))),
    "verify": verification,
    "verifyObject": verification,
    "mcp": tool_call,
    "selfTest": lambda _: Variant("self-test"),
    "sales": lambda given: Variant("sales", dump(given)),
    "totals": lambda given: Variant("totals", dump(given)),
    "refund": refund,
    "reconcileSales": lambda _: Variant("reconcile"),
    "claimChannels": lambda _: Variant("claim-channels"),
}

#: For the functions that do not take one JSON value.
ARGUMENTS = {
    "toMcpPaymentResponse": lambda given: [dump(given["content"]), dump(given["receipt"])],
    "decodeBase64Json": lambda given: [url_text(given) if isinstance(given, str) else ""],
    "verifyAuthorization": lambda given: [
        dump(given["authorization"]),
        given["signature"],
        dump(given["domain"]),
        given["now"],
    ],
}


def call_codec(name, given):
    arguments = ARGUMENTS[name](given) if name in ARGUMENTS else [dump(given)]
    value = unwrap(call("codec", re.sub("[A-Z]", r"-\g<0>", name).lower(), *arguments))
    return json.loads(value) if isinstance(value, str) else value


class Host:
    def __init__(self, script):
        self.script, scene = script, script.scene
        self.names = {}
        options = dump(self.by_path(scene["options"], ""))
        in_memory = scene["store"] == "memory"
        if in_memory:
            gate = call("seller", "[static]gate.create-with-books", options, real_time, "atomic")
        else:
            gate = call("seller", "[static]gate.create", options, None)
        self.gate = unwrap(gate)
        self.memory = call("store", "[constructor]memory-store", None) if in_memory else None

    def by_path(self, value, path):
        """Names each function by its place, as the other bindings do: messages quote the name."""
        if isinstance(value, list):
            return [self.by_path(item, f"{path}[{index}]") for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if name := value.get("$call") or value.get("$observe"):
            self.names[path] = name
            return {"$call": path}
        return {key: self.by_path(it, f"{path}.{key}".lstrip(".")) for key, it in value.items()}

    def operate(self, request, usage):
        script, self.usage = self.script, usage
        task = unwrap(call("seller", "[method]gate.begin", self.gate, request, script.random()))
        step = call("steps", "[method]task.start", task, script.clock)
        ready, timers = deque(), {}
        while True:
            for effect in step.effects:
                if effect.tag == "sleep":
                    timers[effect.payload.id] = effect.payload.ms
                elif reply := self.perform(effect):
                    ready.append((effect.payload.id, reply))
            for id in step.cancel:
                timers.pop(id, None)
            if step.outcome is not None:
                task.drop(store)
                return json.loads(unwrap(step.outcome))
            if not ready:
                id = min(timers, key=timers.get)
                del timers[id]
                ready.append((id, Variant("sleep")))
            step = call("steps", "[method]task.resume", task, *ready.popleft(), script.clock)

    def perform(self, effect):
        try:
            return getattr(self, effect.tag)(vars(effect.payload))
        except RuntimeError:  # The script's own.
            return Variant("failed", "other")

    def http(self, request):
        target = request["method"], request["url"]
        reply = self.script.http(*target, request["headers"], request["body"] or "")
        if "fails" in reply:
            return Variant("failed", "unsent" if reply["fails"] == "unsent" else "other")
        return Variant("http", record(status=reply["status"], headers=[], body=reply["body"]))

    def get(self, effect):
        if self.memory:
            arguments = self.memory, effect["key"], real_time
            return Variant("get", call("store", "[method]memory-store.get", *arguments))
        found = self.script.get(effect["key"])
        return Variant("get", found and record(**found))

    def swap(self, effect):
        *write, keep = (effect[name] for name in ["key", "expected-version", "value", "keep-ms"])
        if self.memory:
            swapped = call(
                "store", "[method]memory-store.swap", self.memory, *write, keep, real_time
            )
            return Variant("swap", swapped == "written")
        return Variant("swap", self.script.swap(*write, None if keep is None else real_time + keep))

    def call(self, effect):
        if effect["name"] == "books":
            arguments = self.memory, effect["argument"], real_time
            return Variant("call", call("store", "[method]memory-store.books", *arguments))
        if effect["name"] == "charged":
            return Variant("call", dump(self.usage))
        name = self.names.get(effect["name"], effect["name"])
        returned = self.script.call(name, json.loads(effect["argument"]))
        return Variant("call", dump(returned))

    def notify(self, effect):
        self.script.observe(self.names[effect["name"]], json.loads(effect["argument"]))

    def report(self, fault):
        self.script.observe("onError", {"code": fault["code"], "message": fault["message"]})


def is_in_world(scene):
    operations = {step["operation"] for step in scene["steps"] if "operation" in step}
    return scene.get("service", "gate") == "gate" and operations <= set(REQUESTS)


def play(scene):
    script, host = Script(scene), None
    for step in scene["steps"]:
        script.begin(step)
        try:
            if "function" in step:
                value = call_codec(step["function"], step["input"])
            else:
                host = host or Host(script)
                given = step["input"]
                value = host.operate(REQUESTS[step["operation"]](given), given.get("usage"))
            script.trace["results"].append({"value": value})
        except Refused as refused:
            script.trace["results"].append({"error": refused.args[0]})
    return script.trace


given = json.load(sys.stdin.buffer)
real_time = given["realTime"]
# wasmtime's Python API is slow, and the core is the one that the other engines play in full.
stride = 1 if os.environ.get("PARITY_ALL") else 4
traces = [
    play(scene) if index % stride == 0 and is_in_world(scene) else None
    for index, scene in enumerate(given["cases"])
]
json.dump(traces, sys.stdout)
