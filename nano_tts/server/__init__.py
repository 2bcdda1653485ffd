"""The HTTP and WebSocket API. This file imports nothing, so that reading `settings` does not load FastAPI."""
