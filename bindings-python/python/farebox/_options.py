"""The generated option types, joined to the options that the binding serves."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from ._engine import options as core
from .store import Store

if TYPE_CHECKING:
    import httpx


class ErrorInfo(TypedDict):
    code: str
    message: str


class HostOptions(TypedDict, total=False):
    on_error: Callable[[Exception], object] | Callable[[Exception, ErrorInfo], object]
    http: httpx.Client | httpx.AsyncClient
    now: Callable[[], float]
    """Unix milliseconds."""
    random: Callable[[int], bytes]


class GateOptions(core.GateOptions, HostOptions, total=False):
    """Each function may be plain or async."""

    store: Store | Mapping[str, Callable[..., Any]]


class AgentOptions(core.AgentOptions, GateOptions):
    """An agent's own options, and those with which to make its gate."""


class FacilitatorOptions(core.FacilitatorOptions, total=False):
    store: Store
    on_error: Callable[..., object]
    http: httpx.Client | httpx.AsyncClient
    now: Callable[[], float]
    random: Callable[[int], bytes]


class PayerOptions(core.PayerOptions, HostOptions, total=False):
    """Each function may be plain or async."""

    store: Store


class CheckoutOptions(core.CheckoutOptions, HostOptions, total=False):
    """Each function may be plain or async."""

    store: Store
