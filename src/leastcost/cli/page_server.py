"""The stores' pages on loopback, for as long as `serve` runs. It reads nothing else, and writes nothing."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any
from urllib.parse import unquote, urlsplit

from leastcost.cli.prefect_session import HOST
from leastcost.config import Config
from leastcost.errors import StoreError
from leastcost.io.location import Location
from leastcost.runs.pages import PAGE, Served
from leastcost.store.versions import Store

HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Cache-Control": "no-store",
}


@contextmanager
def serving_pages(configs: Sequence[Config], api: str, port: int) -> Iterator[str]:
    """On `port`, so that links outlast a restart, or on a free one if that is taken. Gives the address."""
    stores = {config.name: Store.of(config).location for config in configs}

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name, _, path = unquote(urlsplit(self.path).path).removeprefix("/").partition("/")
            # Any other host is a web page that has pointed its own name at this machine.
            ours = re.fullmatch(rf"({re.escape(HOST)}|localhost)(:\d+)?", self.headers.get("Host", ""))
            if not (ours and name in stores and (content := _page(stores[name], path))):
                return self.send_error(HTTPStatus.NOT_FOUND)
            self.send_response(HTTPStatus.OK)
            for header in (HEADERS | {"Content-Length": str(len(content))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)
            return None

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((HOST, port), Pages)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer((HOST, 0), Pages)
    served = Served(api=api, pages=f"http://{HOST}:{server.server_port}")
    Thread(target=server.serve_forever, daemon=True).start()
    try:
        for config in configs:
            Location.of(Served.file(config)).write_bytes(served.model_dump_json().encode())
        yield served.pages
    finally:
        for config in configs:
            Served.file(config).unlink(missing_ok=True)
        server.shutdown()
        server.server_close()


def _page(store: Location, path: str) -> bytes | None:
    try:
        is_page = PAGE.fullmatch(path) and (store / path).resolved() == store.resolved() / path
        return (store / path).read_bytes() if is_page else None
    except StoreError:
        return None
