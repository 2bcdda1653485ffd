"""A browser's player and its downloads can send no key. So an address may carry a ticket, to read one book's sound."""

import hmac
import secrets
import time

_DAY_SECONDS = 24 * 3600


class Tickets:
    """One is good on the day that it was given and the next, and only at the server that gave it."""

    def __init__(self) -> None:
        self._secret = secrets.token_bytes(32)

    def of(self, id: str, days_ago: int = 0) -> str:
        day = int(time.time()) // _DAY_SECONDS - days_ago
        return hmac.new(self._secret, f"{day} {id}".encode(errors="replace"), "sha256").hexdigest()

    def admits(self, ticket: str, id: str) -> bool:
        return ticket.isascii() and any(hmac.compare_digest(ticket, self.of(id, days_ago)) for days_ago in (0, 1))
