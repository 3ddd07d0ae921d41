"""Checks recorded traffic against the official ucp-sdk models of one version.

Reads `{ version, platform, traffic }`, and prints the kinds of message seen and what is invalid.
"""

import importlib
import json
import sys
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

SDKS = {"2026-01-11": "0.1.0", "2026-01-23": "0.3.0", "2026-04-08": "0.4.6", "2026-08-25": "0.5.0"}

FIRST_MODELS = {
    "platform": ["..discovery.profile_schema.UcpDiscoveryProfile"],
    "profile": ["..discovery.profile_schema.UcpDiscoveryProfile"],
    "create": [
        ".shopping.fulfillment_create_req.Checkout",
        ".shopping.discount_create_req.Checkout",
    ],
    "update": [
        ".shopping.fulfillment_update_req.Checkout",
        ".shopping.discount_update_req.Checkout",
    ],
    "complete": [".shopping.payment_data.PaymentData"],
    "checkout": [".shopping.fulfillment_resp.Checkout", ".shopping.discount_resp.Checkout"],
}

# After a colon comes the member that the model describes, if it is present.
LATER_MODELS = {
    "platform": [".ucp.PlatformSchema:ucp"],
    "profile": [".ucp.BusinessSchema:ucp"],
    "create": [
        ".shopping.checkout_create_request.CheckoutCreateRequest",
        ".shopping.types.fulfillment_create_request.FulfillmentCreateRequest:fulfillment",
    ],
    "update": [
        ".shopping.checkout_update_request.CheckoutUpdateRequest",
        ".shopping.types.fulfillment_update_request.FulfillmentUpdateRequest:fulfillment",
    ],
    "complete": [".shopping.checkout_complete_request.CheckoutCompleteRequest"],
    "checkout": [
        ".shopping.fulfillment.Checkout",
        ".shopping.discount.Checkout",
        ".ucp.ResponseCheckoutSchema:ucp",
    ],
    "order": [".shopping.order.Order"],
}

MODELS = {
    "2026-01-11": FIRST_MODELS,
    "2026-01-23": LATER_MODELS,
    "2026-04-08": {**LATER_MODELS, "error": [".shopping.types.error_response.ErrorResponse"]},
    "2026-08-25": {
        **LATER_MODELS,
        "platform": [".profile.PlatformSchema"],
        "profile": [".profile.BusinessSchema"],
        "error": [".common.types.error_response.ErrorResponse"],
        "rpc request": [".transports.mcp_tool_call.Request"],
        "rpc result": [".transports.mcp_tool_call.Response"],
        "rpc error": [".transports.jsonrpc.ErrorResponse"],
    },
}


def messages(exchange, has_envelopes):
    """Each message of an exchange, with its kind. The SDKs have no model of a protocol error."""
    operation, request, response = (exchange.get(k) for k in ("operation", "request", "response"))
    if exchange.get("transport") == "mcp":
        if has_envelopes:
            yield "rpc request", request
            yield "rpc error" if "error" in response else "rpc result", response
        request = request["params"]["arguments"].get("checkout")
        response = response.get("result", {}).get("structuredContent")
    if request is not None:
        yield operation, request
    if response is None or exchange["status"] >= 400:
        return
    if response["ucp"].get("status") == "error":
        yield "error", response
    else:
        yield operation if operation in ("profile", "order") else "checkout", response


def problems(models, kind, message):
    for entry in models[kind]:
        path, _, member = entry.partition(":")
        module, _, name = path.rpartition(".")
        model = getattr(importlib.import_module(module, "ucp_sdk.models.schemas"), name)
        if member and member not in message:
            continue
        try:
            TypeAdapter(model).validate_python(message[member] if member else message)
        except ValidationError as error:
            yield f"{kind}: {error}"


def main():
    record = json.load(sys.stdin)
    version = record["version"]
    sys.path.insert(0, str(Path(__file__).parents[3] / ".venv-ucp" / f"ucp-sdk-{SDKS[version]}"))
    models = MODELS[version]
    found = [("platform", record["platform"])]
    for exchange in record["traffic"]:
        found += messages(exchange, "rpc request" in models)
    invalid = [text for kind, message in found for text in problems(models, kind, message)]
    json.dump({"kinds": sorted({kind for kind, _ in found}), "invalid": invalid}, sys.stdout)


main()
