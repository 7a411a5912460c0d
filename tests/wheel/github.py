"""A local stand-in for the part of GitHub's API that the Action uses."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any, Optional


class GitHub(HTTPServer):
    """`pages` holds the answer for each path: bytes, JSON, or a path to redirect to."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages: dict[str, Any] = {}
        self.tokens: dict[str, Optional[str]] = {}
        self.posted: list[Any] = []
        self.may_write = True
        Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: GitHub

    def do_GET(self) -> None:
        path = self.path.split("?")[0]
        self.server.tokens[path] = self.headers["Authorization"]
        page = self.server.pages.get(path)
        self.answer(404 if page is None else 302 if isinstance(page, str) else 200, page)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.may_write:
            self.server.posted.append(body)
            self.answer(200, {})
        else:
            self.answer(403, {"message": "Resource not accessible by integration"})

    def answer(self, status: int, page: Any) -> None:
        body = page if isinstance(page, bytes) else json.dumps(page).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("Location", page)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
