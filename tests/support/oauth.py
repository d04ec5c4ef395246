"""Signed access tokens, the broker configuration that accepts them, and a token endpoint."""
import base64
import hashlib
import hmac
import json
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

SIGNING_KEY = b"the-key-of-the-tests-0123456789abcdef"
CLIENT_ID, CLIENT_SECRET = "billing:service", "s3cret +&=%é"


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


# For the `plugins` and `advanced` parameters of Broker.
PLUGIN = "rabbitmq_auth_backend_oauth2"
AUTH_BACKENDS = "{auth_backends, [rabbit_auth_backend_internal, rabbit_auth_backend_oauth2]}"
PLUGIN_CONFIG = """
    {rabbitmq_auth_backend_oauth2, [
        {resource_server_id, <<"rabbitmq">>},
        {key_config, [{signing_keys, #{<<"test">> => {map, #{
            <<"kty">> => <<"oct">>, <<"alg">> => <<"HS256">>, <<"k">> => <<"%s">>
        }}}}]}]}""" % encode_base64url(SIGNING_KEY).decode()


def create_token(lifetime, key=SIGNING_KEY):
    rights = [f"rabbitmq.{right}:*/*" for right in ("read", "write", "configure")]
    claims = {"sub": "service", "aud": ["rabbitmq"], "exp": int(time.time()) + lifetime,
              "jti": uuid.uuid4().hex, "scope": [*rights, "rabbitmq.tag:management"]}
    signed = b".".join(encode_base64url(json.dumps(part).encode())
                       for part in ({"alg": "HS256", "typ": "JWT", "kid": "test"}, claims))
    return signed + b"." + encode_base64url(hmac.digest(key, signed, hashlib.sha256))


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        provider.forms.append(form)
        provider.is_responsive.wait()
        if provider.status != 200:
            status, response = provider.status, {}
        elif [unquote(part) for part in client.split(":")] != [CLIENT_ID, CLIENT_SECRET]:
            status, response = 401, {"error": "invalid_client", "error_description": client}
        else:
            provider.tokens.append(create_token(provider.lifetime, provider.key).decode())
            status, response = 200, {"access_token": provider.tokens[-1], "token_type": "Bearer",
                                     "expires_in": provider.lifetime}
        body = json.dumps(response).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class IdentityProvider(ThreadingHTTPServer):
    """A client-credentials endpoint on loopback. With `certificate`, it uses TLS."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), TokenHandler)
        self.lifetime, self.status, self.key = 3600, 200, SIGNING_KEY
        self.tokens, self.forms = [], []
        self.is_responsive = threading.Event()
        self.is_responsive.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}/token"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, client_address):
        """A client may disconnect before the response."""

    def close(self):
        self.is_responsive.set()
        self.shutdown()
        self.server_close()
