"""The API reference: an OpenAPI document, and a plain page made from it that loads nothing from anywhere."""

import inspect
import json
import re
from collections.abc import Iterator
from html import escape
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from nano_tts import __version__
from nano_tts.options import SpeechOptions
from nano_tts.server.routing import Json
from nano_tts.server.schema import SessionFields

_TITLE = "Nano TTS API"
_INTRODUCTION = """Speech for OpenAI and vLLM-Omni clients. Unknown fields are ignored.

Errors are `{"error": {"message", "type", "param", "code"}}`. A key goes in `Authorization: Bearer KEY`."""
_WEBSOCKET = """Speech for text that is still being written. Send `session.config` with the fields below, any number of
`input.text` (`text`), then `input.done`. `input.flush` speaks what is pending at once. `input.cancel` drops all that is
unspoken, and with `played_ms`, its `session.done` has the text that was `heard`. `session.close` ends the session.

For each sentence come `audio.start`, binary frames and `audio.done`; then `session.done`, and the socket stays open for
the next utterance. A bad message gets `error`, and the session goes on."""
_REALTIME = """OpenAI's Realtime protocol, as speech only. It takes `session.update`, `conversation.item.create`,
`response.create` and `response.cancel`. A response is its input text, spoken word for word."""
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { font: 600 1.1rem ui-monospace, monospace; margin-top: 2.5rem; overflow-wrap: anywhere }
nav { columns: 20rem; font-family: ui-monospace, monospace } nav a { display: block }
table { border-collapse: collapse; display: block; overflow-x: auto; font-size: .9rem }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #8884 }
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def speech_schema(fields: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema of a route's own `fields` together with the speech options."""
    schema, options = fields.model_json_schema(), SpeechOptions.model_json_schema()["properties"]
    by_id = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    options["voice"]["anyOf"].append(by_id)
    options["ref_audio"] = {
        "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
        "description": "A clip to clone, as a base64 data URL. Of a list, the first is used.",
    }
    options["seed"]["anyOf"][0]["minimum"] = -(2**63)
    own = sorted(schema["properties"].items(), key=lambda item: item[0] not in schema.get("required", []))
    return schema | {"properties": dict(own) | options}


def json_body(fields: type[BaseModel]) -> dict[str, Any]:
    """What FastAPI cannot see for itself, since routes read their own bodies."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": speech_schema(fields)}}}}


def add_routes(router: APIRouter) -> None:
    """Describe the routes that `router` has by now."""
    routes = list(router.routes)

    def document() -> dict[str, Any]:
        here = [{"url": "."}]  # The default is the site's root, which is wrong under a mount or a proxy's subpath.
        return get_openapi(title=_TITLE, version=__version__, description=_INTRODUCTION, routes=routes, servers=here)

    def openapi(_: Request) -> Response:
        return Json(document())

    def reference(_: Request) -> Response:
        policy = "default-src 'none'; style-src 'unsafe-inline'"
        return HTMLResponse(_page(document()), headers={"content-security-policy": policy})

    router.add_route("/openapi.json", openapi, ["GET"])  # Plain routes, which are open to all.
    router.add_route("/docs", reference, ["GET"])


def _page(document: dict[str, Any]) -> str:
    sections = [
        *_operations(document),
        ("WebSocket /v1/audio/speech/stream", _WEBSOCKET, speech_schema(SessionFields)),
        ("WebSocket /v1/realtime", _REALTIME, None),
    ]
    links, bodies = "", ""
    for title, description, schema in sections:
        anchor = re.sub(r"\W+", "-", title.lower()).strip("-")
        links += f'<a href="#{anchor}">{escape(title)}</a>'
        bodies += f'<h2 id="{anchor}">{escape(title)}</h2>{_paragraphs(description)}{_table(schema) if schema else ""}'
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{_TITLE}</title><style>{_STYLE}</style><h1>{_TITLE}</h1>{_paragraphs(_INTRODUCTION)}"
        f'<p>The same for tools: <a href="openapi.json">openapi.json</a>.</p><nav>{links}</nav>{bodies}</html>'
    )


def _operations(document: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            bodies = operation.get("requestBody", {}).get("content", {}).values()
            yield f"{method.upper()} {path}", operation["description"], next((body["schema"] for body in bodies), None)


def _table(schema: dict[str, Any]) -> str:
    rows = "<tr><th>Field<th>Value<th>Default<th>Meaning"
    for name, field in schema["properties"].items():
        default = "" if field.get("default") is None else json.dumps(field["default"])
        default = "required" if name in schema.get("required", []) else default
        cells = (f"`{name}`", _values(field), default, field.get("description", ""))
        rows += "<tr>" + "".join(f"<td>{_inline(cell)}" for cell in cells)
    return f"<table>{rows}</table>"


def _values(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(_values(choice) for choice in field["anyOf"] if choice.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    bounds = [f"{sign} {field[key]:,}" for key, sign in _BOUNDS.items() if key in field]
    return ", ".join([field.get("format", field["type"]), *bounds])


def _paragraphs(text: str) -> str:
    return "".join(f"<p>{_inline(part)}</p>" for part in inspect.cleandoc(text).split("\n\n"))


def _inline(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
