"""The review page's web application. It listens on loopback, and answers only its own page."""

import hashlib
from typing import Any

from flask import Flask, Response, abort, render_template, request

from ...choices import Purpose
from ...errors import InputError, WebcarsError
from ...pages.rendering import stylesheet
from .marking import MOST_AT_ONCE, VERDICTS
from .service import ReviewService

_SIDES = {"small": 420, "large": 1400}
_FOR_AUDIT = (
    "versions",
    "summary",
    "find",
    "cards",
    "mark",
    "undo",
    "follow",
)  # the rest would show the model's opinion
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
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=20 * MOST_AT_ONCE)
    # Other pages cannot send a header of their own. It also stops a tab left from another workspace or mode.
    signature = hashlib.sha256(f"{service.purpose} {service.name}".encode(errors="replace")).hexdigest()

    @app.before_request
    def refuse_other_pages() -> None:
        if request.endpoint != "index" and request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            abort(403)
        if request.path.startswith("/api/") and request.headers.get("X-Webcars") != signature:
            raise InputError("This page is from another review. Reload it.")
        if request.path.startswith("/api/") and service.purpose is Purpose.AUDIT and request.endpoint not in _FOR_AUDIT:
            raise InputError("An audit has no use for that.")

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
        return render_template("review.html", audit=audit, signature=signature)

    @app.get("/static/style.css")
    def style() -> Response:
        return Response(stylesheet(), mimetype="text/css")

    @app.get("/pictures/<any(small, large):size>/<sha256>")
    def picture(size: str, sha256: str) -> Response:
        data = service.thumbnail(sha256, _SIDES[size]) or abort(404)
        return Response(data, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    _add_api(app, service)
    return app


def _add_api(app: Flask, service: ReviewService) -> None:
    app.get("/api/versions")(service.versions)
    app.get("/api/summary")(service.summary)

    @app.get("/api/question")
    def question() -> dict[str, Any]:
        return service.question(request.args.get("category") or None)

    @app.get("/api/find")
    def find() -> dict[str, Any]:
        return service.find(request.args)

    @app.get("/api/facets")
    def facets() -> dict[str, Any]:
        return service.facets(request.args)

    @app.get("/api/kinds")
    def kinds() -> dict[str, Any]:
        return service.kinds(request.args)

    @app.get("/api/cut")
    def around_cut() -> dict[str, Any]:
        return service.around_cut(request.args, request.args.get("threshold", 0.5, float))

    @app.post("/api/cards")
    def cards() -> dict[str, Any]:
        return service.cards(_ids())

    @app.post("/api/marks")
    def mark() -> dict[str, Any]:
        match request.get_json():
            case {"verdict": str(word), "to": str() | None as moved_to} if word in VERDICTS:
                return service.mark(_ids(), word, moved_to)
        raise InputError("A mark needs ids, verdict and to.")

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        match request.get_json():
            case {"action": int(action)} if 0 < action < 2**63:
                return service.undo(action)
        raise InputError("An undo needs its action.")

    @app.post("/api/cut")
    def move_cut() -> dict[str, Any]:
        match request.get_json():
            case {"threshold": float(threshold) | int(threshold)}:
                service.move_cut(threshold)
                return {}
        raise InputError("A cut needs its threshold.")

    @app.post("/api/phrases")
    def save_phrase() -> dict[str, Any]:
        match request.get_json():
            case {"flag": "wanted" | "unwanted" as flag, "phrase": str(phrase), "saved": bool(saved)}:
                service.save_phrase(flag, phrase, saved=saved)
                return {}
        raise InputError("A phrase needs flag, phrase and saved.")

    @app.post("/api/prepare-search")
    def prepare_search() -> dict[str, Any]:
        service.prepare_search()
        return {}

    @app.post("/api/follow")
    def follow() -> dict[str, Any]:
        service.follow()
        return {}


def _ids() -> list[int]:
    match request.get_json():
        case {"ids": list(ids)} if 0 < len(ids) <= MOST_AT_ONCE and all(type(number) is int for number in ids):
            return ids
    raise InputError(f"Choose between 1 and {MOST_AT_ONCE:,} pictures at once.")
