"""How much a document may cost to read. docs/documents.md states these."""

from nano_tts.errors import InvalidRequest

MB = 2**20
MAX_FILE_BYTES = 256 * MB
MAX_TEXT_BYTES = 32 * MB  # A file of text or HTML, or one part of an archive. War and Peace has 3 MB.
MAX_UNPACKED_BYTES = 128 * MB  # All the parts that are read. Pictures and fonts stay packed.
MAX_COVER_BYTES = 8 * MB
MAX_FRONT_MATTER_CHARACTERS = 500_000
MAX_DEPTH = 200
MAX_PAGES = 10_000
MAX_MEMORY_BYTES = 1024 * MB
MAX_SECONDS = 300.0


def check_size(size_bytes: int, limit_bytes: int, what: str, cure: str = "Split the document.") -> None:
    if size_bytes > limit_bytes:
        raise InvalidRequest(f"{what} is over the limit of {limit_bytes // MB} MB. {cure}")


def too_deep() -> InvalidRequest:
    return InvalidRequest(f"The document's markup is nested over the limit of {MAX_DEPTH} levels. Save it as text.")
