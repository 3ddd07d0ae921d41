"""Keys and passwords for card checkout. `farebox.checkout` exports these."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from ._engine.boundary import Enrolled, KeyRequest
from ._engine.services import CheckoutAccessService
from ._engine.text import snake_keys
from .gate import ErrorInfo
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import NotRequired, Unpack


class CheckoutAccessOptions(TypedDict, total=False):
    store: Store
    on_error: Callable[[Exception], object] | Callable[[Exception, ErrorInfo], object]
    #: Unix milliseconds.
    now: Callable[[], float]
    random: Callable[[int], bytes]


class KeyHolder(TypedDict):
    role: Literal["buyer", "platform"]
    buyer: NotRequired[str]


class KeyInfo(TypedDict):
    id: str
    role: Literal["buyer", "platform"]
    buyer: str | None
    label: str | None
    #: Whether the buyer has a password.
    enrolled: bool | None
    created_at: str
    revoked_at: str | None


class NewKey(KeyInfo):
    #: Given this once, since only its hash is stored.
    key: str


class CheckoutAccess:
    """The operator's powers. Keep them out of every agent's reach."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._service = CheckoutAccessService(options)

    async def create_key(
        self, *, buyer: str | None = None, platform: bool = False, label: str | None = None
    ) -> NewKey:
        holder: KeyRequest = {"buyer": buyer, "platform": platform, "label": label}
        return cast(NewKey, snake_keys(await self._service.create_key(holder)))

    def create_key_sync(
        self, *, buyer: str | None = None, platform: bool = False, label: str | None = None
    ) -> NewKey:
        holder: KeyRequest = {"buyer": buyer, "platform": platform, "label": label}
        return cast(NewKey, snake_keys(self._service.create_key_sync(holder)))

    async def list_keys(self) -> list[KeyInfo]:
        """Oldest first, the revoked ones too."""
        return [snake_keys(key) for key in await self._service.list_keys()]

    def list_keys_sync(self) -> list[KeyInfo]:
        return [snake_keys(key) for key in self._service.list_keys_sync()]

    async def revoke_key(self, id_or_key: str) -> KeyInfo:
        return cast(KeyInfo, snake_keys(await self._service.revoke_key({"key": id_or_key})))

    def revoke_key_sync(self, id_or_key: str) -> KeyInfo:
        return cast(KeyInfo, snake_keys(self._service.revoke_key_sync({"key": id_or_key})))

    async def set_password(self, buyer: str, password: str) -> Enrolled:
        """Sets or replaces the password with which a buyer approves, and ends any lock on it."""
        return await self._service.set_password({"buyer": buyer, "password": password})

    def set_password_sync(self, buyer: str, password: str) -> Enrolled:
        return self._service.set_password_sync({"buyer": buyer, "password": password})

    async def identify(self, key: str | None) -> KeyHolder | None:
        """Whom a key speaks for, or None if it is unknown or revoked."""
        return cast("KeyHolder | None", await self._service.identify({"key": key}))

    def identify_sync(self, key: str | None) -> KeyHolder | None:
        return cast("KeyHolder | None", self._service.identify_sync({"key": key}))


def create_checkout_access(**options: Unpack[CheckoutAccessOptions]) -> CheckoutAccess:
    """Give it the store that the checkout tools use."""
    return CheckoutAccess(options)
