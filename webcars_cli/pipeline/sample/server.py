"""Serving a collection on loopback, in the shape of MediaWiki's search API."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from .collection import SampleHit

API_PATH = "/api.php"


def base_url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


@contextmanager
def serve(collection: dict[str, list[SampleHit]], port: int = 0) -> Iterator[int]:
    """Yield the port that it listens on."""
    bodies = {f"/{hit.name}": hit.body for hits in collection.values() for hit in hits}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            body = bodies.get(url.path)
            if url.path == API_PATH:
                hits = collection.get(parse_qs(url.query).get("gsrsearch", [""])[0], [])
                body = _search_reply(hits, base_url(server.server_port))
            self.send_response(404 if body is None else 200)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _search_reply(hits: list[SampleHit], base: str) -> bytes:
    credit = {"LicenseShortName": {"value": "CC0"}, "Artist": {"value": "webcars demo"}}
    pages = [
        {
            "index": index,
            "imageinfo": [{"url": f"{base}/{hit.name}", "mime": hit.mime, "extmetadata": credit}],
        }
        for index, hit in enumerate(hits, 1)
    ]
    return json.dumps({"batchcomplete": True, "query": {"pages": pages}}).encode()
