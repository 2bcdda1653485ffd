"""Who is asking, and whether to answer: credentials, the owner's token, and other sites' pages."""

import base64
import enum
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
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Role(enum.Enum):
    """A visitor may speak with presets and their own clips. The owner also has the saved voices."""

    VISITOR = "visitor"
    OWNER = "owner"


class Access:
    """Decides from headers alone. Tunnelled traffic arrives from loopback, so a client's address proves nothing.

    Attributes:
        owner_token: For the local link printed at launch. The page sends it back as `x-owner-token`.
        logged_in: Set by the page's launcher: gives a true value if the connection has a login session for `--auth`.
    """

    def __init__(self, settings: Settings) -> None:
        self.owner_token = secrets.token_urlsafe(24)
        self.logged_in: Callable[[HTTPConnection], Awaitable[object]] | None = None
        self._settings = settings
        self._public = settings.public
        self._guarded = bool(settings.api_key or settings.auth)
        space_hosts = os.environ.get("SPACE_HOST", "").lower().split(",")
        self._origins = {*settings.cors_origin, *(f"https://{host.strip()}" for host in space_hosts if host)}

    async def admit(self, connection: HTTPConnection) -> Role:
        """The role of a request or a WebSocket. One that has none gets `Forbidden` or `Unauthorized`, with the cure."""
        self.check_origin(connection)
        if await self._has_credentials(connection):
            owner = True
        elif self._guarded:
            wanted = "the API key, as 'Authorization: Bearer KEY'" if self._settings.api_key else "a login"
            raise Unauthorized(f"This server needs {wanted}. It is missing or wrong.")
        else:
            owner = not self._public and _has_private_host(connection) and not _is_forwarded(connection)
        return Role.OWNER if owner and VISITOR_HEADER not in connection.headers else Role.VISITOR

    async def admit_to_listing(self, connection: HTTPConnection) -> Role | None:
        """The same, but None for one without credentials, if the lists of models and presets are public."""
        try:
            return await self.admit(connection)
        except Unauthorized:
            if not self._settings.public_listing:
                raise
            return None

    async def admit_to_page(self, connection: HTTPConnection) -> None:
        """For what the page itself shows: with `--auth` that needs credentials, and with only a key it does not."""
        if self._settings.auth:
            await self.admit(connection)
        else:
            self.check_origin(connection)

    async def require_owner(self, connection: HTTPConnection) -> None:
        if await self.admit(connection) is not Role.OWNER:
            raise Forbidden(
                "Only this server's owner can change its saved voices. "
                "Open the link that it printed at launch, or start it with --api-key or --auth."
            )

    def check_origin(self, connection: HTTPConnection) -> None:
        """Refuse other sites' pages. Reads are checked too, since Gradio's CORS rules would let them through."""
        origin = connection.headers.get("origin", "").lower()
        if not origin or origin in self._origins or "*" in self._origins:
            return
        if not _is_same_origin(connection, origin) or self._may_be_rebound(connection, origin):
            raise Forbidden(f"Pages at {origin} may not use this server. To allow them, start it with --cors-origin.")

    def is_login(self, user: str, password: str) -> bool:
        """Whether these are the `--auth` credentials. It fits Gradio's `auth` argument."""
        return _matches(f"{user}:{password}", self._settings.auth)

    async def _has_credentials(self, connection: HTTPConnection) -> bool:
        scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
        key = secret.strip() if scheme.lower() == "bearer" else ""
        if connection.scope["type"] == "websocket":  # A browser can put no header on a WebSocket.
            key = connection.query_params.get("api_key", key)
        return (
            _matches(key, self._settings.api_key)
            # Where gradio_client puts its `token`.
            or _matches(
                connection.headers.get("x-hf-authorization", "").removeprefix("Bearer "), self._settings.api_key
            )
            or _matches(connection.headers.get("x-owner-token", ""), self.owner_token)
            or (scheme.lower() == "basic" and _matches(_decode_basic(secret), self._settings.auth))
            or bool(self._settings.auth and self.logged_in and await self.logged_in(connection))
        )

    def _may_be_rebound(self, connection: HTTPConnection, origin: str) -> bool:
        """Whether this may be a site that has pointed its own name at this machine, to pass as our origin.

        Such a page can forge forwarding headers. But it has no credentials, and it reaches us on our own port in
        plain HTTP, which a page behind a reverse proxy does not.
        """
        if self._public or self._guarded or _has_private_host(connection) or origin.startswith("https://"):
            return False
        _, our_port = connection.scope.get("server") or (None, None)
        proxied = _is_forwarded(connection) or self._settings.root_path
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


def _is_forwarded(connection: HTTPConnection) -> bool:
    return any(name in connection.headers for name in _FORWARDING_HEADERS)


def _is_same_origin(connection: HTTPConnection, origin: str) -> bool:
    # The browser's own verdict survives any proxy, but it gives none on plain HTTP or on every WebSocket.
    if verdict := connection.headers.get("sec-fetch-site"):
        return verdict in ("same-origin", "none")
    scheme = origin.partition("://")[0]
    hosts = (connection.headers.get(name, "").split(",")[0].strip() for name in ("host", "x-forwarded-host"))
    address = _address(origin)
    return bool(address[0]) and address in (_address(f"{scheme}://{host}") for host in hosts)


def _has_private_host(connection: HTTPConnection) -> bool:
    name, _ = _address(f"http://{connection.headers.get('host', '')}")
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return bool(name) and ("." not in name or name.endswith(_PRIVATE_SUFFIXES))
    return True


def _address(url: str) -> tuple[str, int | None]:
    """The host name and port. The name is empty if there is none to be read."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return "", None
