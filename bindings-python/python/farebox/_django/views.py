"""Looks into a view before it runs, so that nothing is charged for a refusal that is certain.

Little of this is documented. What it misses is a failed run, and is never served free.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from asgiref.sync import async_to_sync, iscoroutinefunction
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from django.middleware.csrf import CsrfViewMiddleware

View = Callable[..., Any]

#: On a view that has its own price, or is exempt. Decorators copy it outwards.
DECIDED = "farebox_decided"


def is_async_view(view: View) -> bool:
    """An async class's `dispatch` is a plain function that gives a coroutine."""
    return iscoroutinefunction(view) or any(
        getattr(_instance_of(layer), "view_is_async", False) for layer in _layers(view)
    )


def blocking(view: View) -> View:
    async def awaited(*args: Any, **keywords: Any) -> Any:
        result = view(*args, **keywords)
        return await result if inspect.isawaitable(result) else result

    return async_to_sync(awaited) if is_async_view(view) else view


def is_decided(view: View, request: HttpRequest) -> bool:
    method = str(request.method).lower()
    owner = getattr(view, "view_class", None)
    handler = getattr(owner, method, None) or (method == "head" and getattr(owner, "get", None))
    return hasattr(view, DECIDED) or hasattr(handler, DECIDED)


def refusal_of(view: View, request: HttpRequest) -> HttpResponseBase | None:
    """The 405 of a class or of `require_http_methods`, or the 403 of `csrf_protect`."""
    if request.method == "OPTIONS":
        return None
    for layer in _layers(view):
        allowed = _methods_of(layer)
        if allowed and request.method not in allowed:
            return HttpResponseNotAllowed(allowed)
        check = _closure(layer, "django.utils.decorators").get("_pre_process_request")
        csrf = _closure(check, "django.utils.decorators").get("middleware")
        if type(csrf) is CsrfViewMiddleware:
            csrf.process_request(request)
            if refusal := csrf.process_view(request, layer, (), {}):
                return refusal
    return None


def _layers(view: Any) -> Iterator[Any]:
    seen = set()
    while view is not None and id(view) not in seen:
        seen.add(id(view))
        yield view
        view = getattr(view, "__wrapped__", None)


def _instance_of(layer: object) -> Any:
    """`method_decorator` gives a decorator a partial of the bound method."""
    return getattr(getattr(layer, "func", None), "__self__", None)


def _methods_of(layer: Any) -> list[str] | None:
    if listed := _closure(layer, "django.views.decorators.http").get("request_method_list"):
        return list(listed)
    owner = getattr(layer, "view_class", None) or _instance_of(layer)
    given = getattr(layer, "view_initkwargs", {})
    names = given.get("http_method_names") or getattr(owner, "http_method_names", ())
    handled = {name for name in names if hasattr(owner, name)}
    # A class with no handler does its work in `dispatch`, for any method.
    if handled <= {"options"}:
        return None
    return [it.upper() for it in names if it in handled or (it == "head" and "get" in handled)]


def _closure(function: Any, module: str) -> dict[str, Any]:
    """The variables of a function that was written in `module`."""
    if getattr(function, "__globals__", {}).get("__name__") != module:
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}
