"""An A2A message, sent by the user's own function."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from .._engine.text import dump, dump_untrusted, url_text
from ..errors import ConfigError
from .exchange import seconds_of

if TYPE_CHECKING:
    from .._engine.boundary import PayCall, Resend, SellerReply


class MessageSend:
    def __init__(
        self, send: Callable[..., Any], message: Mapping[str, Any], seller: object
    ) -> None:
        if not callable(send):
            raise ConfigError("`send` must be a function from a message to its task.")
        self._send, self._message = send, message
        self._text, self._seller = dump(message), url_text(seller)

    def describe(self, reply: SellerReply) -> PayCall:
        return {"request": {"a2a": {"message": self._text}}, "seller": self._seller, "reply": reply}

    async def send(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        task = self._start(resend)
        if inspect.isawaitable(task):
            task = await asyncio.wait_for(task, seconds_of(resend) if resend else None)
        return task, {"result": dump_untrusted(task)}

    def send_sync(self, resend: Resend | None) -> tuple[Any, SellerReply]:
        task = self._start(resend)
        if inspect.iscoroutine(task):
            task.close()
            raise ConfigError("`send` is async, so use `await payer.send_message(...)`.")
        return task, {"result": dump_untrusted(task)}

    def _start(self, resend: Resend | None) -> Any:
        return self._send({**self._message, **(resend["attach"] if resend else {})})
