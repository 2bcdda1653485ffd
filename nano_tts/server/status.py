"""What the server says of itself: its health, its models and its metrics."""

from functools import partial

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Gauge, generate_latest

from nano_tts.engines.dialects import OPENAI_MODELS
from nano_tts.server.api import Api
from nano_tts.server.errors import NotFound
from nano_tts.server.routing import UNCACHED, Json, keyless

# Some clients take the first, and expect it to be one of OpenAI's.
_MODELS = {
    name: {"id": name, "name": name, "object": "model", "created": 0, "owned_by": "nano-tts"}
    for name in (*OPENAI_MODELS, "nano-tts")
}


def add_routes(router: APIRouter, api: Api) -> None:
    tts, registry = api.tts, api.ledger.registry
    Gauge("nano_tts_active", "Requests being served.", registry=registry).set_function(lambda: tts.load.active)
    Gauge("nano_tts_queued", "Requests waiting for a turn.", registry=registry).set_function(lambda: tts.load.queued)
    held = Gauge("nano_tts_held", "What callers hold.", ["resource", "caller"], registry=registry)
    limits = Gauge("nano_tts_held_limit", "What each kind of caller may hold.", ["resource"], registry=registry)
    for resource, limit in api.account.limits.items():
        limits.labels(resource).set(limit)
        for caller in ("owner", "visitors"):
            held.labels(resource, caller).set_function(partial(api.account.held, resource, owner=caller == "owner"))

    @router.head("/health", include_in_schema=False)  # As uptime monitors ask.
    @router.get("/health")
    @keyless
    async def health() -> Response:
        """200 once the model is warm, and 503 until then or if it has failed. It needs no credentials."""
        status, load, config = tts.status, tts.load, tts.config
        state, info = "closed" if api.closed else status.state, status.info
        body = {
            "status": state,
            "message": status.message,
            "progress": status.fraction,
            "engine": info.name if info else config.engine,
            "device": info.device if info else config.device,
            "precision": info.precision if info else config.precision,
            "notice": info.notice if info else None,
            "max_streams": info.max_streams if info else config.max_streams,
            "active": load.active,
            "queued": load.queued,
            "held": api.account.describe(),
        }
        return Json(body, 200 if state == "ready" else 503, UNCACHED)

    @router.get("/v1/models")
    @router.get("/v1/audio/models")
    @keyless  # Open WebUI sends no key here.
    async def list_models() -> Response:
        """Model names, as `data` for OpenAI's clients and as `models` for Open WebUI. All are the one engine."""
        models = list(_MODELS.values())
        return Json({"object": "list", "data": models, "models": models})

    @router.get("/v1/models/{name}")
    async def get_model(name: str) -> Response:
        """One of the listed models."""
        if name not in _MODELS:
            raise NotFound(f"No such model is listed. The models are {', '.join(_MODELS)}.", param="model")
        return Json(_MODELS[name])

    @router.get("/metrics")
    async def metrics() -> Response:
        """For Prometheus: histograms of time to first sound and of RTF, counts of requests, and what callers hold."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
