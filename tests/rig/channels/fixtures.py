"""`rig.channels` for pytest. Every call blocks, so a seller under test needs another thread."""


class ChannelBuyer:
    """The official TypeScript channel buyer."""

    def __init__(self, call, buyer, options):
        self._call = call
        self._index = call("newChannelBuyer", buyer.key, options)

    def _ask(self, method, *args):
        return self._call("askChannelBuyer", self._index, method, *args)

    def fetch(self, url, **init):
        """Pays for a request, and gives its `status`, `headers`, `body` and `receipt`."""
        return self._call("fetchByChannel", self._index, url, init)

    def sign(self, challenge):
        return self._ask("sign", challenge)

    def hear(self, payment, **outcome):
        """Takes `receipt=` or `challenge=`. True means that the buyer took a correction."""
        return self._ask("hear", payment, outcome)

    def refund(self, url, units=None):
        return self._ask("refund", url, units)

    def config(self):
        return self._ask("config")


class ChannelSeller:
    """The official channel seller."""

    def __init__(self, call, facilitator_url, options):
        self._call = call
        started = call("newChannelSeller", facilitator_url, options)
        self._index, self.url, self.pay_to = started["index"], started["url"], started["payTo"]

    def claim_and_settle(self):
        return self._call("claimAndSettle", self._index)


class Channels:
    def __init__(self, call):
        self._call = call

    def buyer(self, buyer, **options):
        return ChannelBuyer(self._call, buyer, options)

    def seller(self, facilitator_url=None, **options):
        return ChannelSeller(self._call, facilitator_url, options)

    def authorizing_facilitator_url(self):
        """A second official facilitator, which has an authorizer key of its own."""
        return self._call("authorizingFacilitatorUrl")

    def state(self, channel):
        state = self._call("channelState", channel)
        return {name: value if name == "channelId" else int(value) for name, value in state.items()}

    def opened(self, payer=None, receiver=None):
        return self._call("openedChannels", {"payer": payer, "receiver": receiver})

    def transactions(self, since=0):
        return self._call("channelTransactions", {"since": since})

    def start_withdrawal(self, config, units=None):
        return self._call("startWithdrawal", config, units)

    def finalize_withdrawal(self, config):
        return self._call("finalizeWithdrawal", config)
