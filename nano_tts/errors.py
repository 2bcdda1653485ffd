"""The one tree of errors. Each has a message for people and maps to one HTTP status."""


class NanoTTSError(Exception):
    """Base of every error that Nano TTS raises on purpose. `param` names the option at fault, if one is."""

    status = 500
    retry_after: str | None = None

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param


class InvalidRequest(NanoTTSError):
    """The text, voice, clip or an option cannot be used as given."""

    status = 400


class Overloaded(NanoTTSError):
    """The queue is full. The same request can succeed later."""

    status = 429

    def __init__(
        self, message: str = "Too many requests are waiting. Try again in a moment.", *, param: str | None = None
    ) -> None:
        super().__init__(message, param=param)


class ModelUnavailable(NanoTTSError):
    """Weights or a preset's clip are missing, damaged or out of reach."""

    status = 503


class SynthesisFailed(NanoTTSError):
    """A valid request did not turn into sound."""

    status = 500
