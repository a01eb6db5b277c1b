"""Which web pages may call.

A browser lets any site send requests to a server on the visitor's own machine or network. A site
can also rebind its own name to that server's address, and then counts as the same origin.
"""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from speechkit.core.settings import ENDPOINT_DOMAIN, Settings, variable
from speechkit.server.error_replies import RefusedError

EXPOSED_HEADERS = (
    "x-request-id", "x-sample-rate", "x-speechkit-warnings", "x-speechkit-finish-reason",
    "x-speechkit-verification", "x-speechkit-replica", "x-speechkit-translator",
    "content-disposition", "retry-after", "www-authenticate",
)  # fmt: skip


class Cors(CORSMiddleware):
    """Lets the listed origins read replies. The guards answer the others, and say why."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        super().__init__(
            app,
            allow_origins=settings.cors_origins,
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("*",),
            expose_headers=EXPOSED_HEADERS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = Headers(scope=scope).get("origin") if scope["type"] == "http" else None
        is_listed = origin is not None and self.is_allowed_origin(origin)
        await (super().__call__ if is_listed else self.app)(scope, receive, send)


def is_preflight(scope: Scope, headers: Headers) -> bool:
    return scope.get("method") == "OPTIONS" and "access-control-request-method" in headers


def foreign_page() -> RefusedError:
    return RefusedError(
        "forbidden",
        f"This page may not call the server. Add its origin to {variable('cors_origins')}.",
    )


def is_foreign_page(scope: Scope, headers: Headers, settings: Settings) -> bool:
    listed, site = settings.cors_origins, headers.get("sec-fetch-site")
    if "*" in listed or not _is_browser(scope, headers):
        return False
    if (origin := headers.get("origin")) is None:  # A GET: a link, an embed, or a page's own.
        if site in ("cross-site", "same-site") and headers.get("sec-fetch-mode") != "navigate":
            return True
        host = headers.get("host", "")
        is_listed = _hostname(host) in map(_hostname, listed)
        return not is_listed and _may_be_rebound(host, scope, settings)
    if origin in listed or _is_local(_hostname(origin)):
        return False
    is_own = site == "same-origin" or _is_own(origin, headers, settings)
    return not is_own or _may_be_rebound(origin, scope, settings)


def _is_browser(scope: Scope, headers: Headers) -> bool:
    if scope["type"] == "websocket" and "user-agent" not in headers:
        # Some libraries send an Origin. A page can add no header to a WebSocket, and omit none.
        return "origin" in headers and not ("x-forwarded-for" in headers or "forwarded" in headers)
    # To a plain http:// name, a page's own GET has neither of these. Every browser claims Gecko.
    is_marked = "origin" in headers or "sec-fetch-site" in headers
    return is_marked or "Gecko" in headers.get("user-agent", "")


def _is_own(origin: str, headers: Headers, settings: Settings) -> bool:
    hosts = [headers.get("host", ""), *headers.get("x-forwarded-host", "").split(",")]
    if origin.partition("://")[2] in filter(None, (host.strip().lower() for host in hosts)):
        return True
    # An endpoint's proxy may not say under which name it was reached.
    is_hidden = not any(_hostname(host).endswith(ENDPOINT_DOMAIN) for host in hosts)
    return is_hidden and _hostname(origin).endswith(ENDPOINT_DOMAIN) and settings.disk_is_temporary


def _may_be_rebound(address: str, scope: Scope, settings: Settings) -> bool:
    """A name that reaches loopback is a proxy's or a stranger's, and nothing shows which."""
    name = _hostname(address)
    if _is_local(name) or _ip_address(name):
        return False
    reached = _ip_address((scope.get("server") or [""])[0])
    return reached is not None and reached.is_loopback and not settings.disk_is_temporary


def _is_local(name: str) -> bool:
    address = _ip_address(name)
    is_own_machine = address is not None and (address.is_loopback or address.is_unspecified)
    return is_own_machine or name.removesuffix(".").rpartition(".")[2] == "localhost"


def _ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _hostname(address: str) -> str:
    """The host's name in an origin, or in a Host header."""
    try:
        return urlsplit(address if "://" in address else f"//{address.strip()}").hostname or ""
    except ValueError:
        return ""
