"""The HTTP server's settings."""

import socket
import sys

import waitress
from flask import Flask
from waitress.server import BaseWSGIServer

from reader.web.service import MAX_REQUEST_BYTES

MAX_CONNECTIONS = 1000
REQUEST_THREAD_COUNT = 64
"""Each waits for one answer, so this bounds the size of a batch."""
IDLE_TIMEOUT_SECONDS = 30


def create_server(app: Flask, listener: socket.socket) -> BaseWSGIServer:
    """A request gets a thread once its body has arrived, so a stalled upload holds only a connection."""
    return waitress.create_server(
        app,
        sockets=[listener],
        threads=REQUEST_THREAD_COUNT,
        connection_limit=MAX_CONNECTIONS,
        asyncore_use_poll=True,  # select() cannot watch a file descriptor above 1023.
        channel_timeout=IDLE_TIMEOUT_SECONDS,
        cleanup_interval=IDLE_TIMEOUT_SECONDS // 6,
        channel_request_lookahead=1,  # Detects a client that disconnects while its request runs.
        # The app rejects an oversized request with its own message; this only bounds the buffer.
        max_request_body_size=2 * MAX_REQUEST_BYTES,
        # By default, waitress spools large bodies, which contain users' text, to temporary files.
        inbuf_overflow=sys.maxsize,
        outbuf_overflow=sys.maxsize,
    )
