"""Hands out the built files, on loopback only."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import ClassVar


class _Files(SimpleHTTPRequestHandler):
    # Browsers insist on these types, and not every system's own table has them.
    extensions_map: ClassVar = {
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # or a rebuilt page may run an old model
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(site: Path, port: int = 0) -> Iterator[str]:
    """Give the page's address. Port 0 is any free one."""
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), partial(_Files, directory=site))
    except (OSError, OverflowError) as error:
        raise SystemExit(f"Can't serve on port {port}: {error}. Try --port 0.") from None
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
