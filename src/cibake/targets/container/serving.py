"""Runs one `podman pull` against a registry on loopback that serves a folder of layers.

Podman reads a folder's layers in turn, but a registry's while it unpacks those before. This is a program of its own,
which imports nothing of cibake, so that the pull can go on to its end if cibake is killed.
"""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

MANIFEST_FILE = "manifest.json"  # each other file is named by its sha256
# Tags that start with sha256- are asked for as signatures, of which there are none.
_WANTED = re.compile(r"/v2/.+/(?:manifests/(?!sha256-)[^/]+|blobs/sha256:([0-9a-f]{64}))")
_UNKNOWN = b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}'


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, folder: Path, *arguments: Any) -> None:
        self._folder = folder
        super().__init__(*arguments)

    def handle(self) -> None:
        with suppress(OSError):  # Podman hangs up when it fails, and says why itself
            if self.connection.recv(1, socket.MSG_PEEK) == b"G":  # it tries TLS first
                super().handle()

    def do_GET(self) -> None:
        wanted = _WANTED.fullmatch(self.path)
        if self.path == "/v2/":
            self._begin(HTTPStatus.OK, 0)
        elif wanted and (path := self._folder / (wanted[1] or MANIFEST_FILE)).exists() and self._is_from_this_user():
            kind = "application/octet-stream" if wanted[1] else "application/vnd.oci.image.manifest.v1+json"
            with path.open("rb") as content:
                self._begin(HTTPStatus.OK, path.stat().st_size, kind)
                self.connection.sendfile(content)
        else:
            self._begin(HTTPStatus.NOT_FOUND, len(_UNKNOWN))
            self.wfile.write(_UNKNOWN)

    def _is_from_this_user(self) -> bool:
        """Or from root. The machine's other users can reach the port too, and could read a password among arguments."""
        ends = [_as_in_proc(*end) for end in (self.client_address, self.connection.getsockname())]
        with open("/proc/net/tcp") as table:
            # One that its owner has closed is listed as root's, but has no inode.
            owners = (int(row[7]) for row in map(str.split, table) if row[1:3] == ends and row[9] != "0")
            return next(owners, None) in (0, os.geteuid())

    def _begin(self, status: HTTPStatus, size: int, kind: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(size))
        self.end_headers()


def _as_in_proc(host: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"


def main(folder: str, name: str, *command: str) -> int:
    """Runs `command` with one more argument, ADDRESS/`name`, at which it finds the image in `folder`."""
    with ThreadingTCPServer(("127.0.0.1", 0), partial(_Handler, Path(folder))) as server:
        server.daemon_threads = True
        Thread(target=server.serve_forever, daemon=True).start()
        return subprocess.call([*command, f"127.0.0.1:{server.server_address[1]}/{name}"])


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(str(error))
