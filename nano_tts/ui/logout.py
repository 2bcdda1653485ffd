"""`GET /logout`. Gradio's own ends the login of every browser, and loses its way behind a proxy."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from nano_tts.server import UNCACHED, is_from_our_page

_FLAG_SECONDS = 60

router = APIRouter(include_in_schema=False)


@router.get("/logout")
async def log_out(request: Request) -> Response:
    response = RedirectResponse("./", 303, UNCACHED)
    # Gradio's login has two cookies: one for HTTPS, frames included, and one for plain HTTP.
    secure, plain = (f"access-token-{kind}{request.app.cookie_id}" for kind in ("", "unsecure-"))
    for name in (secure, plain):
        request.app.tokens.pop(request.cookies.get(name), None)
    response.delete_cookie(secure, secure=True, samesite="none")
    response.delete_cookie(plain)
    # The page clears its stored work when it finds this cookie, so no other site's link may set it.
    if is_from_our_page(request) or request.headers.get("sec-fetch-site") == "none":
        is_https = request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
        # With no path it takes the app's own folder, which only the browser knows. Another site's frame needs "none".
        response.set_cookie(
            "nano-tts-logged-out",
            "1",
            _FLAG_SECONDS,
            path=None,
            secure=is_https,
            samesite="none" if is_https else "lax",
        )
    return response
