"""The generated types refuse what the core would. mypy fails if an ignored line passes."""

from farebox._engine import functions
from farebox._engine.services import GateService


def use(gate: GateService) -> str:
    gate.chalenge_sync({})  # type: ignore[attr-defined]
    gate.challenge_sync({"url": 5})  # type: ignore[typeddict-item]
    gate.verify_sync({"paymnet": "{}"})  # type: ignore[typeddict-unknown-key]
    gate.mcp_sync({}, {})  # type: ignore[typeddict-item]
    functions.is_public_address(1)  # type: ignore[arg-type]
    return gate.challenge_sync({"url": "https://example.com"})["requiredHeader"]
