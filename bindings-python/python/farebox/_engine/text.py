"""Python values to and from the JSON text that the core speaks."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

from .. import _native, errors

if TYPE_CHECKING:
    from .boundary import EngineError, Step

_SURROGATE = re.compile("[\ud800-\udfff]")
_CAPITAL = re.compile("[A-Z]")


def plain(value: Any) -> Any:
    """The JSON form of a value that `json` does not know."""
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "model_dump"):
        # MCP's models use None for "absent", and its clients refuse a null there.
        packages = {base.__module__.partition(".")[0] for base in type(value).__mro__}
        is_mcp = not packages.isdisjoint(("mcp", "mcp_types"))
        return value.model_dump(mode="json", by_alias=True, exclude_none=is_mcp)
    raise TypeError(f"A value of type {type(value).__name__} cannot be written as JSON.")


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain
).encode


def dump(value: Any) -> str:
    """Like JavaScript, writes NaN and the infinities as null, and escapes lone surrogates."""
    try:
        text = _encode(value)
    except ValueError:
        text = _encode(json.loads(json.dumps(value, default=plain), parse_constant=lambda _: None))
    if text.isascii():
        return text
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def dump_untrusted(value: Any) -> str | None:
    """Gives None for None, and for whatever has no JSON form."""
    try:
        return None if value is None else dump(value)
    except Exception:
        return None


class RequestTexts:
    """The texts of one request. It notes whether one was too deep to write."""

    is_oversized = False

    def of(self, read: Callable[[], Any]) -> str | None:
        """As `dump_untrusted`."""
        try:
            return None if (value := read()) is None else dump(value)
        except Exception as error:
            self.is_oversized |= isinstance(error, RecursionError)
            return None


def well_formed(value: Any) -> Any:
    """JSON values with no lone surrogate, on which pydantic's encoder would fail."""
    text = _encode(value)
    if text.isascii() or not _SURROGATE.search(text):
        return value
    return json.loads(_SURROGATE.sub("\ufffd", text))


def url_text(url: object) -> str | None:
    """A URL may be a framework's object, or come from a request, and the core reads only UTF-8."""
    return None if url is None else _SURROGATE.sub("\ufffd", str(url))


def text_only(value: object) -> str | None:
    """A stranger's value, if it is text."""
    return url_text(value) if isinstance(value, str) else None


@cache
def snake_case(name: str) -> str:
    """`pass` is a keyword, so it could be neither an argument nor an attribute."""
    return "pass_" if name == "pass" else _CAPITAL.sub(lambda it: f"_{it[0].lower()}", name)


def snake_keys(value: Mapping[str, Any]) -> Any:
    """Respells the top level, which is ours. Wire objects inside keep their camelCase."""
    return {snake_case(key): item for key, item in value.items()}


def respell(value: Any) -> Any:
    """Sales, quotes, budgets and entries are ours throughout, so every key is in snake_case."""
    if isinstance(value, dict):
        return {snake_case(key): respell(item) for key, item in value.items()}
    return [respell(item) for item in value] if isinstance(value, list) else value


def to_exception(error: EngineError) -> errors.FareboxError:
    kind: type[errors.FareboxError] = getattr(errors, error["name"], errors.FareboxError)
    exception = kind(error["message"], error["code"])
    vars(exception).update(snake_keys(error.get("fields", {})))
    return exception


def call(function: str, argument: Any) -> Any:
    """Runs one of the core's pure functions."""
    step: Step = json.loads(_native.call(function, dump_untrusted(argument) or "null"))
    if "error" in step:
        raise to_exception(step["error"])
    return step["value"]
