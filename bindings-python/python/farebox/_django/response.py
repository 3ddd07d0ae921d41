"""Turns a Django response's head into header pairs, and back."""

from contextlib import suppress
from http.cookies import CookieError, SimpleCookie

from django.http import HttpResponseBase

from .._route import Headers


def headers_of(response: HttpResponseBase) -> Headers:
    cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    return [*response.items(), *cookies]


def set_head(response: HttpResponseBase, status: int, headers: Headers) -> None:
    response.status_code = status
    response.cookies.clear()
    for name in list(response.headers):
        del response[name]
    for name, text in headers:
        if name.lower() == "set-cookie" and (cookie := _one_cookie(text)):
            response.cookies.update(cookie)
        else:
            response[name] = f"{response[name]}, {text}" if name in response else text


def _one_cookie(text: str) -> SimpleCookie | None:
    """Python takes an attribute that it does not know for another cookie, or for nonsense."""
    with suppress(CookieError):
        if len(cookie := SimpleCookie(text)) == 1:
            return cookie
    return None
