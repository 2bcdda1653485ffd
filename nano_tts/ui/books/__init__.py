"""The owner's list of books, which the server makes in the background and keeps."""

from nano_tts.ui.books.routes import add_routes

__all__ = ["add_routes"]
