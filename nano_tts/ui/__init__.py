"""The studio: a Gradio page, the routes that only it needs, and the launcher that serves both with the API."""
