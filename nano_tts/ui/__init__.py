"""The studio: a Gradio page, the routes that only it needs, and the launcher that serves both with the API."""

import sys
from importlib import import_module

# Gradio imports the MCP library whenever it can, for a server of its own that we never start. Only `--mcp` needs it.
if "mcp" not in sys.modules:
    sys.modules["mcp"] = None  # type: ignore[assignment]
    try:
        import_module("gradio")
    finally:
        del sys.modules["mcp"]
