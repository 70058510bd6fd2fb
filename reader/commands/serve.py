"""`reader serve`: answer questions on a local web page and over HTTP."""

import argparse
import ipaddress
import logging
import socket
from contextlib import closing
from importlib import import_module
from pathlib import Path

from embeddings.errors import InputError, require_extra
from reader.commands.flags import add_asking_flags, load_reader, parse_paths
from reader.documents.loading import read_documents
lazy from reader.retrieval.index.database import read_index_version
lazy from reader.web.app import create_app
lazy from reader.web.collection import Collection, ReloadingIndex
lazy from reader.web.server import create_server
lazy from reader.web.service import AnswerService

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources = parser.add_mutually_exclusive_group()
    sources.add_argument("paths", nargs="*", metavar="PATH", help="files or directories to serve")
    sources.add_argument("--index", type=Path, metavar="DIR", help="serve an index, and follow its updates")
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port (default: 8000)")
    parser.add_argument(
        "--allow-host",
        nargs="+",
        default=[],
        metavar="NAME",
        help="additional host names to accept in the Host header",
    )
    add_asking_flags(parser)


def run_command(arguments: argparse.Namespace) -> None:
    with require_extra("serve"):  # Before the model loads, which takes seconds.
        for module_name in ("flask", "pydantic", "waitress"):
            import_module(module_name)

    # Listening comes first, so that a port in use is reported without waiting for the model.
    with (
        _create_listener(arguments.host, arguments.port) as listener,
        closing(_create_service(arguments)) as service,
    ):
        service.warm_up()
        address, port = listener.getsockname()[:2]
        host = f"[{address}]" if listener.family == socket.AF_INET6 else address
        server = create_server(
            create_app(service, [address, arguments.host, *arguments.allow_host]), listener
        )
        if not ipaddress.ip_address(address).is_loopback:
            logger.warning("There is no login: anyone who can reach %s can read the served documents.", host)
        logger.info("Open http://%s:%d (Ctrl+C stops the server)", host, port)
        server.run()


def _create_service(arguments: argparse.Namespace) -> AnswerService:
    # Bad paths are reported before the model loads.
    paths = parse_paths(arguments.paths)
    documents = read_documents(paths)
    if arguments.index:
        read_index_version(arguments.index)
    reader = load_reader(arguments.model, arguments)
    collection = None
    if arguments.index:
        collection = Collection(str(arguments.index), ReloadingIndex(reader, arguments.index).get_documents)
    elif paths:
        prepared = reader.prepare(documents, lazy=True)
        collection = Collection(", ".join(map(str, paths)), lambda: prepared)
    return AnswerService(reader, arguments.shortlist, collection)


def _create_listener(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"`port` must be from 0 to 65535, not {port}")
    if not host:  # An empty host would bind every interface.
        raise InputError("`host` is blank; give an address, such as 127.0.0.1")
    try:
        return socket.create_server(
            (host.encode("idna"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except UnicodeError:
        raise InputError(f"`host` is {host!r}, which is not a valid host name; give an address") from None
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"cannot listen on {host}:{port} ({cause}); choose another `port` or `host`"
        ) from error
