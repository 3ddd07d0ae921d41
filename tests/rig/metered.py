"""A seller that meters on the rig's chain, and the official TypeScript buyer of its rail."""

import farebox
from rig.shop import header_of

CEILING = 1_000_000


class MeteredShop:
    """`rail` is `upto` or `channels`. The ceiling is $1."""

    def __init__(self, rig, rail, **options):
        self._rig, self._wallet, self.codes = rig, rig.new_buyer(), []
        given = rig.gate_options(amount="1.00", **{rail: True}, **options)
        self._pay_to = given["pay_to"]
        self.gate = farebox.create_payment_gate(
            **given,
            store=farebox.memory_store(),
            on_error=lambda _, info: self.codes.append(info["code"]),
        )
        self.channel = None
        if rail == "channels":
            self.channel = rig.channels.buyer(self._wallet, deposit=5 * CEILING)
        else:
            rig.approve_permit2(self._wallet)

    def sign(self, challenge=None):
        challenge = challenge or self.gate.challenge_sync()["challenge"]
        if self.channel:
            return self.channel.sign(challenge)
        return self._rig.sign(self._wallet, challenge)

    def headers(self):
        return {"payment-signature": header_of(self.sign())}

    def earned(self):
        """What has reached the seller on the chain, once any vouchers are claimed."""
        if self.channel:
            self.gate.claim_channels_sync()
        return self._rig.balance_of(self._pay_to)
