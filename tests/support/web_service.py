"""An HTTP service on loopback that records its requests, and answers as the test says."""
import ssl
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from broker import release_port, reserve_port


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    client_port: int


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        service = self.server.service
        size = int(self.headers["Content-Length"] or 0)
        request = Request(self.command, self.path, self.headers, self.rfile.read(size),
                          self.client_address[1])
        if self.server is not service.server or len(request.body) < size:
            self.close_connection = True
            return
        service.requests.append(request)
        status, body, *headers = service.respond(request)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_request

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client may disconnect before the response."""


class WebService:
    """`respond` maps a Request to (status, body) or (status, body, headers)."""

    def __init__(self):
        self.port = reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests, self.server = [], None
        self.respond = lambda request: (200, request.body)

    def start(self, certificate=None, client_authority=None):
        self.stop()
        self.server = Server(("127.0.0.1", self.port), Handler)
        self.server.service = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if client_authority:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_authority)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
            self.url = f"https://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        """Refuses new connections, and closes an open one at its next request."""
        server, self.server = self.server, None
        if server:
            server.shutdown()
            server.socket.close()

    @property
    def bodies(self):
        return [request.body for request in self.requests]


@pytest.fixture(name="service")
def start_service():
    service = WebService().start()
    yield service
    service.stop()
    release_port(service.port)
