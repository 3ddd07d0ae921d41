"""Asks a framework for the pattern of a request's route, which names its sale in the books.

Little of this is documented, so any surprise means that we cannot tell.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any


def flask_pattern(app: object, environ: Mapping[str, Any]) -> str | None:
    """`app` is a Flask app or its `wsgi_app`. Inside a view, the request is in `environ`."""
    with suppress(Exception):
        rule = getattr(environ.get("werkzeug.request"), "url_rule", None)
        if rule is None:
            owner: Any = getattr(getattr(app, "wsgi_app", app), "__self__", None)
            request = owner.request_class(dict(environ))
            rule, _ = owner.create_url_adapter(request).match(return_rule=True)
        return f"{environ.get('SCRIPT_NAME', '')}{rule.rule}"
    return None


def starlette_pattern(app: object, scope: Mapping[str, Any]) -> str | None:
    """`app` is what the gate stands before: a router, or a route's own handler."""
    with suppress(Exception):
        if (router := _router_in(app)) is not None:
            inner = _pattern_in(router, scope)
        else:
            # An included FastAPI router's prefix is only in its context.
            route = scope.get("fastapi", {}).get("effective_route_context") or scope["route"]
            inner = None if hasattr(route, "routes") else route.path
        # The mounts that the request has passed, without a proxy's prefix.
        mounts = scope.get("root_path", "").removeprefix(scope.get("app_root_path", ""))
        return None if inner is None else (mounts if "app_root_path" in scope else "") + inner
    return None


def _router_in(app: Any) -> Any:
    router = sys.modules["starlette.routing"].Router
    while app is not None and not isinstance(app, router):
        app = getattr(app, "router", None) or getattr(app, "app", None)
    return app


def _pattern_in(router: Any, scope: Mapping[str, Any]) -> str | None:
    routing = sys.modules["starlette.routing"]
    for route in router.routes:
        match, child = route.matches(dict(scope))
        if match is not routing.Match.FULL:
            continue
        context = None
        while hasattr(route, "original_router"):
            _, child, route, context = route._match(dict(scope))
        if not isinstance(route, routing.Mount):
            return str((context or route).path or route.path)
        inner = _pattern_in(_router_in(route.app), {**scope, **child})
        return None if inner is None else f"{route.path}{inner}"
    return None
