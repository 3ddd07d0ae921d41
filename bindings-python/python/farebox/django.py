"""Charges for Django views, under WSGI and ASGI."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from django.conf import settings
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from django.utils.module_loading import import_string

from ._django.sale import Sale
from ._django.views import DECIDED, View, blocking, is_async_view, is_decided
from ._route import Route, RouteOptions
from .errors import ConfigError
from .gate import PaymentGate

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["payment_exempt", "payment_middleware", "require_payment"]

V = TypeVar("V", bound=View)


def require_payment(gate: PaymentGate, **options: Unpack[RouteOptions]) -> Callable[[V], V]:
    """Charges for a view, plain or async. Raises `ConfigError` for bad options."""
    route = Route(gate, options)

    def decorate(view: V) -> V:
        _check_is_function(view, "require_payment")

        def sale_of(request: object, args: Any, keywords: Any) -> Sale:
            if not isinstance(request, HttpRequest):
                raise ConfigError(
                    "`require_payment` takes a view whose first argument is Django's request. Put "
                    "it around `as_view()` or above `@api_view`, or use `method_decorator`."
                )
            return Sale(route, request, view, blocking(view), args, keywords)

        def paid_view(request: object, /, *args: Any, **keywords: Any) -> HttpResponseBase:
            return sale_of(request, args, keywords).respond_sync()

        async def paid_async(request: object, /, *args: Any, **keywords: Any) -> HttpResponseBase:
            return await sale_of(request, args, keywords).respond()

        return _decided(paid_async if is_async_view(view) else paid_view, view)

    return decorate


def payment_exempt(view: V) -> V:
    """Has the middleware serve a view free."""
    _check_is_function(view, "payment_exempt")
    # A mark on the view itself would make it free at its other URLs too.
    return _decided(functools.partial(view), view)


def payment_middleware(
    gate: PaymentGate, *, prefix: str = "/", **options: Unpack[RouteOptions]
) -> type[MiddlewareMixin]:
    """Gives a middleware that charges for each view whose path starts with `prefix`.

    Name it last in `MIDDLEWARE`. Raises `ConfigError` for bad options.
    """
    route = Route(gate, options)
    if not isinstance(prefix, str) or not prefix.startswith("/"):
        raise ConfigError('`prefix` must be the start of a path, such as "/api/".')

    class PaymentMiddleware(_PaymentMiddleware):
        _route, _prefix = route, prefix

    return PaymentMiddleware


class _PaymentMiddleware(MiddlewareMixin):
    _route: Route
    _prefix: str

    def __init__(self, get_response: Any) -> None:
        super().__init__(get_response)
        _check_is_last(type(self))

    def process_view(
        self, request: HttpRequest, view: View, args: Any, keywords: Any
    ) -> HttpResponseBase | None:
        """By now the URL has a view, and earlier middleware has let the request pass."""
        if not request.path_info.startswith(self._prefix) or is_decided(view, request):
            return None
        run = blocking(BaseHandler().make_view_atomic(view))
        return Sale(self._route, request, view, run, args, keywords).respond_sync()


def _check_is_last(ours: type) -> None:
    """We run the view, so a later `process_view`, such as the check for CSRF, would be skipped."""
    is_after = False
    for name in settings.MIDDLEWARE:
        other = import_string(name)
        is_ours = isinstance(other, type) and issubclass(other, _PaymentMiddleware)
        if is_after and not is_ours and hasattr(other, "process_view"):
            raise ConfigError(
                f'"{name}" would not see paid views. Put the payment middleware after it in '
                "`MIDDLEWARE`."
            )
        is_after |= other is ours


def _check_is_function(view: object, decorator: str) -> None:
    if not callable(view) or isinstance(view, type):
        raise ConfigError(
            f"`{decorator}` takes a view function. For a class, put it around `as_view()`, or use "
            '`method_decorator(…, name="dispatch")`.'
        )


def _decided(wrapper: View, view: V) -> V:
    functools.update_wrapper(wrapper, view)
    setattr(wrapper, DECIDED, True)
    return cast("V", wrapper)
