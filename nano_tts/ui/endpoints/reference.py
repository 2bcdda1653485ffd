"""How clients and the "Use via API" page learn of the endpoints: Gradio's config, and its `info`."""

import inspect
from typing import Any
from urllib.parse import urljoin

import gradio as gr
from fastapi import APIRouter, Request, Response
from gradio.routes import ORJSONResponse

from nano_tts.server import UNCACHED, ApiRoute, Json, caller_of, is_from_our_page, keyless
from nano_tts.ui.endpoints.functions import ARGUMENTS, Functions
from nano_tts.ui.endpoints.snippets import snippets

# Each value's type, and the component that would hold it in another Gradio app.
_INPUTS = {
    "text": (str, "Textbox"),
    "voice": (str, "Textbox"),
    "clip": (gr.FileData, "Audio"),
    "speed": (float, "Number"),
    "seed": (int, "Number"),
    "sentence_pause": (float, "Number"),
    "paragraph_pause": (float, "Number"),
}
_OUTPUTS = {"speak": (gr.FileData, "Audio"), "voices": (list[str], "JSON")}


def declare_endpoints() -> None:
    """List the endpoints in the config of the page that is being built."""
    for name, arguments in ARGUMENTS.items():
        gr.api(_signature_of(name), api_name=name, api_description=arguments.__doc__)  # type: ignore[attr-defined]


def reference_router(page: gr.Blocks, functions: Functions) -> APIRouter:
    router = APIRouter(route_class=ApiRoute, include_in_schema=False)

    @router.get("/config")
    @keyless
    async def config(request: Request) -> Response:
        functions.require_login(request)
        # With no root, a client keeps to the address that it was given, which is right behind any proxy.
        return ORJSONResponse({name: value for name, value in page.config.items() if name != "root"})

    @router.get("/gradio_api/info")
    @keyless
    async def info(request: Request) -> Response:
        functions.require_login(request)
        # This is the one refusal that gradio_client shows in full, so it is the place to say that a key is needed.
        if "gradio_client/" in request.headers.get("user-agent", ""):
            caller_of(request).require_access()
        # The page knows its own address, even behind a proxy that does not tell us.
        referer = request.headers.get("referer") if is_from_our_page(request) else None
        root_url = urljoin(referer, ".") if referer else f"{functions.root_url(request)}/"
        described: dict[str, Any] = dict(page.get_api_info())
        for name in ARGUMENTS:
            endpoint = described["named_endpoints"][f"/{name}"]
            _label(endpoint, name)
            endpoint["code_snippets"] = snippets(name, root_url, page.space_id, functions.api.settings)
        return Json(described, headers=UNCACHED)

    return router


def _signature_of(name: str) -> Any:
    """A function for Gradio to read. It has no route by which to call it."""

    def listed() -> None: ...

    parameters = [
        inspect.Parameter(
            argument,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=inspect.Parameter.empty if field.is_required() else field.default,
        )
        for argument, field in ARGUMENTS[name].model_fields.items()
    ]
    listed.__annotations__ = {parameter.name: _INPUTS[parameter.name][0] for parameter in parameters}
    listed.__signature__ = inspect.Signature(parameters, return_annotation=_OUTPUTS[name][0])  # type: ignore[attr-defined]
    return listed


def _label(endpoint: dict[str, Any], name: str) -> None:
    """Gradio calls the values of `gr.api` "1st", "2nd" and so on, and says no more of them."""
    for parameter, (argument, field) in zip(endpoint["parameters"], ARGUMENTS[name].model_fields.items(), strict=True):
        _describe(parameter, argument, *_INPUTS[argument], field.description or "")
    _describe(endpoint["returns"][0], "speech" if name == "speak" else name, *_OUTPUTS[name], "")


def _describe(value: dict[str, Any], label: str, kind: object, component: str, description: str) -> None:
    python_type = "filepath" if kind is gr.FileData else value["python_type"]["type"]
    value.update(label=label, component=component, python_type={"type": python_type, "description": description})
