"""An amount that one request may use up."""

import threading

from nano_tts.errors import InvalidRequest


class Allowance:
    """Raises `InvalidRequest` with `message` once more than `amount` is spent. A batch's items share one."""

    def __init__(self, amount: float, message: str, *, param: str) -> None:
        self._left = amount
        self._message = message
        self._param = param
        self._lock = threading.Lock()

    def check(self, amount: float) -> None:
        """Refuse now what could not be spent later."""
        if amount > self._left:
            raise InvalidRequest(self._message, param=self._param)

    def spend(self, amount: float) -> None:
        with self._lock:
            self.check(amount)
            self._left -= amount
