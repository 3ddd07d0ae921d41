"""The payment gate: prices a resource, and turns a payment into a verdict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from ._engine.callback import Callback
from ._engine.host import as_argument, member
from ._engine.options import ChannelOptions as ChannelOptions
from ._engine.options import PassOptions as PassOptions
from ._engine.options import PriceOptions as PriceOptions
from ._engine.options import RefundArguments as RefundArguments
from ._engine.services import GateService
from ._engine.text import dump, dump_untrusted, respell, snake_keys, url_text
from ._options import ErrorInfo as ErrorInfo
from ._options import GateOptions as GateOptions
from .books import Books
from .errors import ConfigError
from .facilitator import Facilitator
from .payment_driver import driver_options
from .self_test import SelfTest

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._engine.boundary import PresentedPayment, RefundCall
    from .wire import ChannelPayout, ReconcileReport, Sale, X402Challenge, X402Receipt


class Challenge(TypedDict):
    challenge: X402Challenge
    required_header: str


class PaidVerdict(TypedDict):
    kind: Literal["paid"]
    receipt: X402Receipt
    receipt_header: str


class ChallengeVerdict(Challenge):
    """There was no payment, or none that could be read."""

    kind: Literal["challenge"]
    status_code: int


class InvalidVerdict(Challenge):
    """The payment was refused. `error` is a stable reason code."""

    kind: Literal["invalid"]
    status_code: int
    error: str
    detail: str


Verdict = PaidVerdict | ChallengeVerdict | InvalidVerdict
Header = str | Sequence[str] | None

_USED_SET = ("is_used", "mark_used", "release_used")
_ENDPOINTS = ("verify", "settle", "supported")
_OBSERVERS = ("on_paid", "on_failed", "on_pending")


class PaymentGate(Books):
    """Make one with `create_payment_gate`. It may be shared by threads and event loops."""

    #: For our transports, which run its other operations.
    _service: GateService

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(GateService(_adapt(options)))

    async def challenge(self, url: str | None = None) -> Challenge:
        """A request for payment, as an object and as the value of `HEADER_REQUIRED`."""
        return _challenge(await self._service.challenge({"url": url_text(url)}))

    def challenge_sync(self, url: str | None = None) -> Challenge:
        return _challenge(self._service.challenge_sync({"url": url_text(url)}))

    async def verify(self, header: Header, url: str | None = None) -> Verdict:
        """Checks and settles the payment in a `HEADER_SIGNATURE` header. It is `paid` only once.

        Raises `SettlementError` if settlement fails on our side or is pending.
        """
        return _verdict(await self._service.verify(_presented(header, url)))

    def verify_sync(self, header: Header, url: str | None = None) -> Verdict:
        return _verdict(self._service.verify_sync(_presented(header, url)))

    async def verify_object(self, payment: object, url: str | None = None) -> Verdict:
        """As `verify`, for a payment that is already decoded."""
        return _verdict(await self._service.verify(_presented(payment, url)))

    def verify_object_sync(self, payment: object, url: str | None = None) -> Verdict:
        return _verdict(self._service.verify_sync(_presented(payment, url)))

    async def self_test(self) -> SelfTest:
        """Tries the RPC, token, facilitator and store. It moves no money and never raises."""
        return cast(SelfTest, await self._service.self_test())

    def self_test_sync(self) -> SelfTest:
        return cast(SelfTest, self._service.self_test_sync())

    async def describe(self, url: str | None = None) -> dict[str, Any]:
        """What the resource at `url` costs, in a form that can be cached and published."""
        return await self._service.describe({"url": url_text(url)})

    def describe_sync(self, url: str | None = None) -> dict[str, Any]:
        return self._service.describe_sync({"url": url_text(url)})

    def landing_page(self, subject: X402Challenge | str | None = None) -> str:
        """The HTML that browsers get on a 402: for a challenge, or for the resource at a URL."""
        if isinstance(subject, Mapping):
            return self._service.challenge_page_sync(dump(subject))
        return self._service.landing_page_sync({"url": url_text(subject)})

    async def refund(self, id: str, **options: Unpack[RefundArguments]) -> Sale:
        """Repays a sale from the wallet in `refunds`: by default, all that has not been repaid."""
        return cast("Sale", respell(await self._service.refund(_refund(id, options))))

    def refund_sync(self, id: str, **options: Unpack[RefundArguments]) -> Sale:
        return cast("Sale", respell(self._service.refund_sync(_refund(id, options))))

    async def reconcile(self) -> ReconcileReport:
        """Does now what the gate does in the background: one pass over the unfinished sales."""
        return await self._service.reconcile()

    def reconcile_sync(self) -> ReconcileReport:
        return self._service.reconcile_sync()

    async def claim_channels(self) -> list[ChannelPayout]:
        """Claims every voucher now and pays it out, as the gate does from time to time."""
        return cast("list[ChannelPayout]", respell(await self._service.claim_channels()))

    def claim_channels_sync(self) -> list[ChannelPayout]:
        return cast("list[ChannelPayout]", respell(self._service.claim_channels_sync()))


def create_payment_gate(**options: Unpack[GateOptions]) -> PaymentGate:
    """Raises `ConfigError`, naming the option and the fix, if an option is wrong."""
    return PaymentGate(options)


def gate_from(
    gate: PaymentGate | None, options: Mapping[str, Any], price: object = None
) -> PaymentGate:
    """The gate that an adapter was given, or one made from the options that it does not know."""
    if gate is None:
        lacks_amount = price is not None and not options.keys() & {"amount", "accept"}
        return PaymentGate({**options, "price": price} if lacks_amount else options)
    if not isinstance(gate, PaymentGate):
        raise ConfigError("`gate` must come from create_payment_gate().")
    if "amount" in options:
        raise ConfigError("`amount` cannot be given beside `gate`. Use `price`.")
    if options:
        raise ConfigError(
            f"`{next(iter(options))}` cannot be given beside `gate`. "
            "Pass gate options to create_payment_gate()."
        )
    return gate


def _presented(payment: object, url: object) -> PresentedPayment:
    return {"payment": dump_untrusted(payment), "url": url_text(url)}


def _refund(id: object, options: Mapping[str, Any]) -> RefundCall:
    return {"id": as_argument({"id": id})["id"], "options": as_argument(options)}


def _challenge(value: Mapping[str, Any]) -> Challenge:
    return cast(Challenge, snake_keys(value))


def _verdict(value: Mapping[str, Any]) -> Verdict:
    return cast(Verdict, snake_keys(value))


def _adapt(given: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(given)
    store = options.get("store")
    used_set = {name: function for name in _USED_SET if (function := member(store, name))}
    if used_set and not member(store, "swap"):
        options |= {**used_set, "store": None}
    for name in _USED_SET:
        if callable(options.get(name)):
            # These wrap a database call, and return whatever it did.
            options[name] = Callback.of(options[name])._replace(convert=bool)
    if isinstance(options.get("drivers"), list | tuple):
        options["drivers"] = [driver_options(driver) for driver in options["drivers"]]
    for name in _OBSERVERS:
        if callable(options.get(name)):
            options[name] = Callback.of(options[name]).preparing(snake_keys)
    if callable(on_event := options.get("on_event")):
        # It often returns what a database client did, which may have no JSON form.
        options["on_event"] = Callback.of(on_event)._replace(
            prepare=respell, convert=lambda _: None
        )
    if isinstance(own := options.get("facilitator"), Facilitator):
        options["facilitator"] = {name: getattr(own, name) for name in _ENDPOINTS}
    if callable(settle_amount := member(options.get("upto"), "settle_amount")):
        adapted = Callback.of(settle_amount).preparing(_usage)
        options["upto"] = {**options["upto"], "settle_amount": adapted}
    return options


def _usage(usage: Mapping[str, Any]) -> Any:
    return snake_keys({**usage, "maxAmount": int(usage["maxAmount"])})
