"""The routes that only the page needs. Speech itself, and saving voices, go through the API under `/proxy`."""

from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from nano_tts.paths import bundled
from nano_tts.server import Api, ApiRoute
from nano_tts.ui import books, casting, clips, documents, outline, pieces, state, subtitles, takes, voice_over
from nano_tts.ui.workers import Workers

# Named here because Windows takes types from its registry, where .js is often text/plain.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def studio_router(api: Api) -> APIRouter:
    """Nothing that a visitor sends to these is kept, or can be asked for by another."""
    router, workers = APIRouter(route_class=ApiRoute, include_in_schema=False), Workers(api)
    for path in sorted(bundled("static").glob("*/*")):
        if path.suffix in _MEDIA_TYPES:
            router.add_route(f"/static/{path.parent.name}/{path.name}", _file_endpoint(path), ["GET"])
    for module in (state, pieces, outline, documents, clips, takes, subtitles, voice_over, casting, books):
        module.add_routes(router, api, workers)
    return router


def _file_endpoint(path: Path) -> Callable[[Request], Response]:
    """Open to all, since it takes these files to ask for a key. Never cached, so that no two versions mix."""
    return lambda _: FileResponse(path, media_type=_MEDIA_TYPES[path.suffix], headers={"cache-control": "no-cache"})
