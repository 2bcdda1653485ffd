"""The errors that only a server has, and OpenAI's shape for every error."""

import logging
from typing import Any

from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed

log = logging.getLogger("nano_tts.server")

_TYPES_AND_CODES = {
    401: ("authentication_error", "invalid_api_key"),
    403: ("permission_error", "forbidden"),
    404: ("invalid_request_error", "not_found"),
    413: ("invalid_request_error", "too_large"),
    429: ("rate_limit_error", "overloaded"),
    503: ("server_error", "unavailable"),
}


class Unauthorized(NanoTTSError):
    """The server wants credentials, and the request has none that are right."""

    status = 401


class Forbidden(NanoTTSError):
    """The request comes from another site's page, or asks for what is the owner's."""

    status = 403


class NotFound(InvalidRequest):
    status = 404


class TooLarge(InvalidRequest):
    status = 413


class ClientGone(NanoTTSError):
    """The client left or stopped reading. Nobody hears of it but the access log."""

    status = 499

    def __init__(self, message: str = "The client left.") -> None:
        super().__init__(message)


class ShuttingDown(NanoTTSError):
    status = 503

    def __init__(self) -> None:
        super().__init__("The server is shutting down.")


def explain(error: Exception) -> NanoTTSError:
    """`error` as a client may see it. One that is not ours is a bug: the log gets it, and the client does not."""
    if isinstance(error, NanoTTSError):
        return error
    log.error("A request failed unexpectedly", exc_info=error)
    return SynthesisFailed("The server failed unexpectedly. Its log has the cause.")


def error_object(status: int, message: str, param: str | None = None) -> dict[str, Any]:
    """What stands under the key `error`."""
    usual = ("invalid_request_error", "invalid_request") if status < 500 else ("server_error", "synthesis_failed")
    kind, code = _TYPES_AND_CODES.get(status, usual)
    return {"message": message, "type": kind, "param": param, "code": code}


def describe(error: NanoTTSError) -> dict[str, Any]:
    return error_object(error.status, error.message, error.param)
