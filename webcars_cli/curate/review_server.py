"""The review page's web application. It listens on loopback, and answers only its own page."""

import hashlib
from typing import Any

from flask import Flask, Response, abort, render_template, request

from ..choices import Purpose
from ..errors import InputError, WebcarsError
from ..pages.rendering import stylesheet
from .review_service import ReviewService

VIEWS = ("doubtful", "kept", "dropped", "marked")
_SIDES = {"small": 420, "large": 1400}
_VERDICTS = {"good": True, "bad": False, "unsure": None}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(service: ReviewService) -> Flask:
    app = Flask(__name__)
    # Checking the host stops a page whose own name has been pointed at loopback.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**16)
    # Other pages cannot send a header of their own. It also stops a tab left from another workspace or mode.
    signature = hashlib.sha256(f"{service.purpose} {service.name}".encode(errors="replace")).hexdigest()

    @app.before_request
    def refuse_other_pages() -> None:
        if request.endpoint != "index" and request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            abort(403)
        if request.path.startswith("/api/") and request.headers.get("X-Webcars") != signature:
            raise InputError("This page is from another review. Reload it.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(WebcarsError)
    def explain(error: WebcarsError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400 if isinstance(error, InputError) else 503

    @app.get("/")
    def index() -> str:
        audit = service.purpose is Purpose.AUDIT
        return render_template("review.html", audit=audit, categories=service.categories(), signature=signature)

    @app.get("/static/style.css")
    def style() -> Response:
        return Response(stylesheet(), mimetype="text/css")

    @app.get("/pictures/<any(small, large):size>/<sha256>")
    def picture(size: str, sha256: str) -> Response:
        data = service.thumbnail(sha256, _SIDES[size]) or abort(404)
        return Response(data, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @app.get("/api/cards")
    def cards() -> dict[str, Any]:
        asked = request.args
        after = asked.get("place", -1.0, float), min(abs(asked.get("after", 0, int)), 2**62)
        view = asked["view"] if asked.get("view") in VIEWS else VIEWS[0]
        return service.page(view, asked.get("category") or None, after)

    @app.post("/api/marks")
    def mark() -> dict[str, Any]:
        match request.get_json():
            case {"id": int(number), "verdict": "good" | "bad" | "unsure" as word, "to": str() | None as moved_to}:
                return service.mark(number, _VERDICTS[word], moved_to)
        raise InputError("A mark needs id, verdict and to.")

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        return service.undo()

    return app
