import pytest
from eth_account import Account
from eth_utils import keccak

import farebox
from rig.shop import Seller, is_served

SANDBOX = Account.from_key(keccak(text="farebox sandbox seller"))
ANVIL = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chain": "sei-testnet", "facilitator": None}, "serves Base Sepolia.*`onchain_proof`"),
        ({"chain": "zksync", "token": "USDT"}, "Permit2 do not exist on eip155:324"),
        ({"chain": "base", "pay_to": SANDBOX.address}, "`pay_to` is one of the sandbox's"),
        ({"chain": "base", "relayer": SANDBOX}, "`relayer` is one of the sandbox's"),
        (
            {"chain": "base", "pay_to": ANVIL, "rpc_url": "https://node.invalid"},
            "`pay_to` is one of anvil's",
        ),
    ],
)
def test_a_gate_that_cannot_work_or_would_lose_its_money_is_refused(options, message):
    with pytest.raises(farebox.ConfigError, match=message):
        Seller(**options)


def test_celos_usdt_is_paid_by_eip_3009():
    seller = Seller(chain="celo", token="USDT")
    assert is_served(seller.tool.handle_tool_call_sync(seller.paid_params()))
    extra = seller.settlements[0]["paymentRequirements"]["extra"]
    assert (extra["name"], extra["version"]) == ("Tether USD", "1")
