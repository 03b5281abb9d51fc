"""Keeps other web sites away from the map, and the map away from other hosts."""

import ipaddress
import re
import socket
from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from aiscast.errors import UserError

_TILE_HOST = re.compile(r"(https?://)(\{s\}\.)?([\w.-]+(:\d+)?)/", re.ASCII)


def content_policy(tiles: str | None) -> str:
    images = "'self'"
    if tiles is not None:
        match = _TILE_HOST.match(tiles)
        if not match or not re.search(r"(?=.*\{z\})(?=.*\{x\}).*\{-?y\}", tiles):
            raise UserError("--tiles needs an address like https://HOST/{z}/{x}/{y}.png")
        # Leaflet stands an empty data: image in for a tile that it no longer needs.
        images += f" data: {match[1]}{'*.' if match[2] else ''}{match[3]}"
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        f"img-src {images}; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    )


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def protect(app: web.Application, policy: str, hosts: Sequence[str]) -> None:
    """Any site can point its own name at 127.0.0.1 and so read a local server through its
    visitor's browser. On loopback, or given `hosts`, only known names and addresses are served."""
    known = {name.lower() for name in ("localhost", socket.gethostname(), *hosts)}

    @web.middleware
    async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        local = _address(request.get_extra_info("sockname", ("",))[0])
        if hosts or local is None or local.is_loopback:
            name = re.sub(r":\d*$", "", request.host).strip("[]").lower()
            if name not in known and _address(name) is None:
                raise web.HTTPForbidden(
                    text="unknown host name: use the IP address or --allow-host"
                )
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-cache"

    app.middlewares.append(check_host)
    app.on_response_prepare.append(add_headers)
