"""Who is asking, and whether to answer: credentials, the owner's token, and other sites' pages."""

import base64
import hashlib
import hmac
import ipaddress
import os
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from nano_tts.engines.upstream import VISITOR_HEADER
from nano_tts.server.errors import Forbidden, Unauthorized
from nano_tts.settings import Settings

_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
# No public DNS answers for these, so no other site can point one at this machine.
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")
_PRIVATE_NETWORKS = [
    ipaddress.ip_network(network) for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
]
_DEFAULT_PORTS = {"http": 80, "https": 443}
_KEY_SUBPROTOCOL = "openai-insecure-api-key."  # How OpenAI's Realtime clients send a key from a browser.


class Access:
    """Decides from headers alone. Tunnelled traffic arrives from loopback, so a client's address proves nothing.

    A visitor may speak with presets and their own clips. The owner also has the saved voices.

    Attributes:
        owner_token: For the local link printed at launch. The page sends it back as `x-owner-token`.
    """

    def __init__(self, settings: Settings) -> None:
        self.owner_token = secrets.token_urlsafe(24)
        self._logged_in: Callable[[HTTPConnection], Awaitable[object]] | None = None
        self._settings = settings
        self._public = settings.public
        self._guarded = bool(settings.api_key or settings.auth)
        space_hosts = os.environ.get("SPACE_HOST", "").lower().split(",")
        self._origins = {*settings.cors_origin, *(f"https://{host.strip()}" for host in space_hosts if host)}

    async def admit(self, connection: HTTPConnection) -> bool:
        """Whether this is the owner, and not a visitor. Anyone else gets `Forbidden` or `Unauthorized`."""
        self._check_origin(connection)
        if await self._has_credentials(connection):
            owner = True
        elif self._guarded:
            wanted = "the API key, as 'Authorization: Bearer KEY'" if self._settings.api_key else "a login"
            raise Unauthorized(f"This server needs {wanted}. It is missing or wrong.")
        else:
            owner = not (self._public or _is_proxied(connection) or _names_public_host(connection))
        return owner and VISITOR_HEADER not in connection.headers

    def accept_logins(self, logged_in: Callable[[HTTPConnection], Awaitable[object]]) -> None:
        """Under `--auth`, also let in a connection for which `logged_in` gives a true value."""
        self._logged_in = logged_in

    def is_login(self, user: str, password: str) -> bool:
        """Whether these are the `--auth` credentials. It fits Gradio's `auth` argument."""
        return _matches(f"{user}:{password}", self._settings.auth)

    def _check_origin(self, connection: HTTPConnection) -> None:
        """Refuse other sites' pages. Reads are checked too, since Gradio's CORS rules would let them through."""
        origin = connection.headers.get("origin", "").lower()
        if not origin or origin in self._origins or "*" in self._origins:
            return
        if not _is_same_origin(connection, origin) or self._may_be_rebound(connection, origin):
            raise Forbidden(
                f"Pages at {origin} may not use this server. To allow them, start it with --cors-origin. "
                "If that is its own address behind a proxy, have the proxy pass the Host header on."
            )

    async def _has_credentials(self, connection: HTTPConnection) -> bool:
        scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
        key = secret.strip() if scheme.lower() == "bearer" else ""
        if connection.scope["type"] == "websocket":  # A browser can put no header on a WebSocket.
            offered = [name for name in connection.scope.get("subprotocols", ()) if name.startswith(_KEY_SUBPROTOCOL)]
            key = connection.query_params.get("api_key", offered[0].removeprefix(_KEY_SUBPROTOCOL) if offered else key)
        return (
            _matches(key, self._settings.api_key)
            # Where gradio_client puts its `token`.
            or _matches(
                connection.headers.get("x-hf-authorization", "").removeprefix("Bearer "), self._settings.api_key
            )
            or _matches(connection.headers.get("x-owner-token", ""), self.owner_token)
            or (scheme.lower() == "basic" and _matches(_decode_basic(secret), self._settings.auth))
            or bool(self._settings.auth and self._logged_in and await self._logged_in(connection))
        )

    def _may_be_rebound(self, connection: HTTPConnection, origin: str) -> bool:
        """Whether this may be a site that has pointed its own name at this machine, to pass as our origin.

        Such a page can forge forwarding headers. But it has no credentials, and it reaches us on our own port in
        plain HTTP, which a page behind a reverse proxy does not.
        """
        if self._public or self._guarded or not _is_public_name(_host(connection)) or origin.startswith("https://"):
            return False
        _, our_port = connection.scope.get("server") or (None, None)
        proxied = _is_proxied(connection) or self._settings.root_path
        return not proxied or _address(origin)[1] == our_port


def is_from_our_page(connection: HTTPConnection) -> bool:
    """Whether a browser shows that one of our own pages made this request, which need have no `Origin`."""
    if verdict := connection.headers.get("sec-fetch-site"):
        return verdict == "same-origin"
    return _is_same_origin(connection, connection.headers.get("referer", ""))


def _matches(given: str, secret: str | None) -> bool:
    """Compare digests, so that the time taken tells neither the secret nor its length."""
    given_digest, digest = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, secret or ""))
    return hmac.compare_digest(given_digest, digest) and bool(secret)


def _decode_basic(secret: str) -> str:
    try:
        return base64.b64decode(secret).decode()
    except ValueError:
        return ""


def _is_proxied(connection: HTTPConnection) -> bool:
    """A bare `proxy_pass` in nginx adds no header. But it speaks HTTP/1.0, which no browser or client library does."""
    return connection.scope.get("http_version") == "1.0" or any(
        name in connection.headers for name in _FORWARDING_HEADERS
    )


def _is_same_origin(connection: HTTPConnection, origin: str) -> bool:
    # The browser's own verdict survives any proxy, but it gives none on plain HTTP or on every WebSocket.
    if verdict := connection.headers.get("sec-fetch-site"):
        return verdict in ("same-origin", "none")
    scheme = origin.partition("://")[0]
    hosts = (connection.headers.get(name, "").split(",")[0].strip() for name in ("host", "x-forwarded-host"))
    address = _address(origin)
    return bool(address[0]) and address in (_address(f"{scheme}://{host}") for host in hosts)


def _names_public_host(connection: HTTPConnection) -> bool:
    """A proxy may put our own address in `Host`, but it leaves the page's in `Origin` and `Referer`."""
    pages = [_address(connection.headers[name])[0] for name in ("origin", "referer") if connection.headers.get(name)]
    return any(_is_public_name(host) or _is_public_address(host) for host in (_host(connection), *pages))


def _is_public_name(host: str) -> bool:
    """Whether public DNS may answer for it. One that could not be read may be anything."""
    return not host or ("." in host and not host.endswith(_PRIVATE_SUFFIXES) and _ip_address(host) is None)


def _is_public_address(host: str) -> bool:
    if (address := _ip_address(host)) is None:
        return False
    is_near = address.is_loopback or address.is_link_local or address.is_unspecified
    return not (is_near or any(address in network for network in _PRIVATE_NETWORKS))


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _host(connection: HTTPConnection) -> str:
    return _address(f"http://{connection.headers.get('host', '')}")[0]


def _address(url: str) -> tuple[str, int | None]:
    """The host name and port. The name is empty if there is none to be read."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return "", None
