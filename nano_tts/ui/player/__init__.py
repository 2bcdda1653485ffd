"""`Player`, the studio's gapless player as a component for any Gradio app.

An event's value only names a feed. The browser fetches its sound through the component's server functions, since
Gradio's queue has no back-pressure, and a page may skip values that come close together.
"""

from nano_tts.ui.player.component import Player

__all__ = ["Player"]
