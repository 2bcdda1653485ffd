"""A response, and the events that tell its client of it."""

import asyncio
import base64
import secrets
from dataclasses import dataclass, field
from typing import Any

from nano_tts.server.account import Hold
from nano_tts.server.ledger import Entry
from nano_tts.server.realtime.client_events import Output
from nano_tts.server.speech import usage


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(12)}"


@dataclass
class Response:
    """One text on its way to sound. It has one item, which has one part."""

    text: str
    output: Output
    metadata: dict[str, str] | None
    entry: Entry
    memory: Hold
    item_id: str = field(default_factory=lambda: new_id("item"))
    task: asyncio.Task[None] = field(init=False)

    def opening(self) -> list[dict[str, Any]]:
        return [
            {"type": "response.created", "response": self._describe("in_progress", output=[])},
            self._event("output_item.added", item=self._item("in_progress", [])),
            self._event("content_part.added", part={"type": "audio", "transcript": ""}),
            self._event("output_audio_transcript.delta", delta=self.text),
        ]

    def delta(self, audio: bytes) -> dict[str, Any]:
        return self._event("output_audio.delta", delta=base64.b64encode(audio).decode())

    def closing(self, status: str, **details: Any) -> list[dict[str, Any]]:
        is_complete, content = status == "completed", [{"type": "output_audio", "transcript": self.text}]
        item = self._item(status if is_complete else "incomplete", content)
        response = self._describe(
            status,
            status_details=None if is_complete else {"type": status, **details},
            output=[item],
            usage=usage(self.text, self.entry),
            notices=self.entry.report.notices,
        )
        return [
            self._event("output_audio.done"),
            self._event("output_audio_transcript.done", transcript=self.text),
            self._event("content_part.done", part={"type": "audio", "transcript": self.text}),
            self._event("output_item.done", item=item),
            {"type": "response.done", "response": response},
        ]

    def _describe(self, status: str, **fields: Any) -> dict[str, Any]:
        names = {"object": "realtime.response", "id": self.entry.id, "metadata": self.metadata}
        return {**names, "status": status, **output_fields(self.output), **fields}

    def _item(self, status: str, content: list[dict[str, str]]) -> dict[str, Any]:
        names = {"object": "realtime.item", "id": self.item_id, "type": "message", "role": "assistant"}
        return {**names, "status": status, "content": content}

    def _event(self, kind: str, **fields: Any) -> dict[str, Any]:
        place = {"response_id": self.entry.id, "item_id": self.item_id, "output_index": 0, "content_index": 0}
        return {"type": f"response.{kind}", **place, **fields}


def output_fields(output: Output) -> dict[str, Any]:
    return {"output_modalities": ["audio"], "audio": {"output": output.describe()}}
