"""A web server on loopback that can lack features and misbehave. It passes for S3 as far as single objects go."""

import hashlib
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def use_as_s3(endpoint, patch):
    """Sends all requests for S3 to `endpoint`, with dummy keys. A client that ignored them would ask only there."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        patch.delenv(name)
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "ALLOW_HTTP": "true"}
    settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true", "METADATA_ENDPOINT": endpoint}
    settings |= {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in settings.items():
        patch.setenv(f"AWS_{name}", value)


@dataclass
class Site:
    url: str = ""
    files: dict = field(default_factory=dict)
    # Any of "head", "length", "ranges", "suffixes" and "tags".
    lacks: set = field(default_factory=set)
    # The method and the path of each request.
    requests: list = field(default_factory=list)
    # Is called with each request's handler before it answers. It may change that, or answer itself and return True.
    meddle: object = lambda handler: None
    # It is set when the server stops, so that a silent handler can wait for it.
    closed: threading.Event = field(default_factory=threading.Event)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def parse_request(self):
        self.tag_prefix = ""
        self.send_body = self.wfile.write
        self.take_body = self.rfile.read
        return super().parse_request()

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        if "length" in self.server.site.lacks:
            self.send_header("Connection", "close")
        else:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.send_body(body)
        return True

    def is_intercepted(self):
        self.server.site.requests.append((self.command, self.path))
        return self.server.site.meddle(self)

    def do_HEAD(self):
        return self.answer(501) if "head" in self.server.site.lacks else self.do_GET()

    def do_GET(self):
        site = self.server.site
        if self.is_intercepted():
            return None
        if (body := site.files.get(self.path)) is None:
            return self.answer(404)
        headers = {"Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        if "tags" not in site.lacks:
            headers["ETag"] = f'{self.tag_prefix}"{hashlib.sha1(body).hexdigest()}"'
        if "Range" not in self.headers or "ranges" in site.lacks:
            return self.answer(200, headers, body)
        first, _, last = self.headers["Range"].removeprefix("bytes=").partition("-")
        if not body or (not first and "suffixes" in site.lacks):
            return self.answer(416)
        start = int(first) if first else max(0, len(body) - int(last))
        end = min(len(body), int(last) + 1) if first and last else len(body)
        return self.answer(206, headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(body)}"}, body[start:end])

    def do_PUT(self):
        if self.is_intercepted():
            return None
        body = self.take_body(int(self.headers["Content-Length"]))
        if self.headers["If-None-Match"] == "*" and self.path in self.server.site.files:
            return self.answer(412)
        self.server.site.files[self.path] = body
        return self.answer(200, {"ETag": '"new"'})

    def do_POST(self):
        self.close_connection = True
        return self.is_intercepted() or self.answer(405, {"Connection": "close"})

    do_DELETE = do_POST

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.site = Site(f"http://127.0.0.1:{self.server_port}")

    def handle_error(self, *_):
        """A client may drop an answer that it has no use for."""
