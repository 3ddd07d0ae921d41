"""Options as people write them. mypy fails if an ignored line passes."""

import os
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from farebox import create_a2a_payment_handler, create_facilitator, create_payer, get_payment, paid
from farebox import create_payment_gate as gate
from farebox.checkout import create_checkout_tools

loaded: Mapping[str, Any] = {}
unset = os.environ.get("UNSET")


class Own:
    pass


async def price(arguments: dict[str, Any]) -> Decimal:
    return Decimal(1)


gate(chain={"id": 1, "rpc_url": unset}, token=loaded, amount=price, rpc_url=unset)
gate(accept=[{"chain": "base", "amount": Decimal(1)}], relayer=Own(), drivers=[loaded])
gate(upto={"settle_amount": lambda run: run["max_amount"] // 2}, discovery=loaded)
gate(facilitator={"coinbase": {"api_key_id": unset, "api_key_secret": unset}})
gate(facilitator=create_facilitator(token=["USDC", loaded], min_amount=Decimal(1), api_key=unset))
create_payer(key=Own(), policy={"max_total": {"USD": Decimal(1)}, "expires_at": datetime.max})
create_checkout_tools(payment_handlers=[Own()], stripe={"secret_key": unset})
paid(gate(), price=price, discovery={"output": {"example": 1}})
create_a2a_payment_handler(gate=gate(), fulfill=lambda run: run["task_id"], resource_url=unset)
gate(channels={"claim_every_seconds": 60}).claim_channels_sync()[0]["amount_formatted"]
get_payment().charge(Decimal(2))

gate(amount=0.05)  # type: ignore[arg-type]
gate(min_confirmations="latest")  # type: ignore[arg-type]
paid(gate(), price=None)  # type: ignore[arg-type]
create_payer(policy={"max_spend": "1"})  # type: ignore[typeddict-unknown-key]
create_payer(created_at=0)  # type: ignore[call-arg]
