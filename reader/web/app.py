"""The web application: its routes, security headers and error responses."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from embeddings.errors import InputError
from reader.web.api import create_api_routes
from reader.web.page import create_page_routes
from reader.web.service import MAX_REQUEST_BYTES, AnswerService

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(service: AnswerService, hosts: Sequence[str]) -> Flask:
    """Serve requests whose Host header is a loopback name or is in `hosts`."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.register_blueprint(create_api_routes(service))
    app.register_blueprint(create_page_routes(service))
    allowed_hosts = {name.lower() for name in (*_LOOPBACK_NAMES, *hosts)}

    @app.before_request
    def check_host() -> None:
        """Prevent DNS rebinding. Flask's TRUSTED_HOSTS cannot match an IPv6 address."""
        if urlsplit(request.host_url).hostname not in allowed_hosts:
            abort(400, "unknown host name; start the server with --allow-host NAME")

    @app.get("/")
    def get_page() -> Response:
        return app.send_static_file("index.html")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        return response

    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(CancelledError, lambda error: ({"error": "the question was cancelled"}, 503))
    # Flask logs any other exception with its traceback, and passes it here as a 500 without its message.
    app.register_error_handler(HTTPException, _format_http_error)
    return app


def _format_http_error(error: HTTPException) -> tuple[dict[str, str], int, list[tuple[str, str]]]:
    """Replace the HTML body with JSON, and keep the other headers, such as the `Allow` of a 405."""
    message = str(error.description)
    if isinstance(error, RequestEntityTooLarge):
        message = f"the request exceeds the limit of {MAX_REQUEST_BYTES / 1e6:g} MB; send less"
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    return {"error": message}, error.code or 500, headers
