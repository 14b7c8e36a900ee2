"""Runs one `podman pull` against a registry on loopback that serves a folder of layers.

Podman reads a folder's layers in turn, but a registry's while it unpacks those before. This is a program of its own,
which imports nothing of cibake, so that the pull can go on to its end if cibake is killed.
"""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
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
_WANTED = re.compile(r"/v2/(?P<key>\w+)/(manifests/(?!sha256-)[^/]+|blobs/sha256:(?P<blob>[0-9a-f]{64}))", re.ASCII)
_UNKNOWN = b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}'


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, folder: Path, key: str, *arguments: Any) -> None:
        self._folder, self._key = folder, key
        super().__init__(*arguments)

    def handle(self) -> None:
        with suppress(OSError):  # Podman hangs up when it fails, and says why itself
            if self.connection.recv(1, socket.MSG_PEEK) == b"G":  # it tries TLS first
                super().handle()

    def do_GET(self) -> None:
        wanted = _WANTED.fullmatch(self.path)
        path = self._folder / (wanted and wanted["blob"] or MANIFEST_FILE)
        if self.path == "/v2/":
            self._begin(HTTPStatus.OK, 0)
        elif wanted and secrets.compare_digest(wanted["key"], self._key) and path.exists():
            kind = "application/octet-stream" if wanted["blob"] else json.loads(path.read_bytes())["mediaType"]
            with path.open("rb") as content:
                self._begin(HTTPStatus.OK, path.stat().st_size, kind)
                self.connection.sendfile(content)
        else:
            self._begin(HTTPStatus.NOT_FOUND, len(_UNKNOWN))
            self.wfile.write(_UNKNOWN)

    def _begin(self, status: HTTPStatus, size: int, kind: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(size))
        self.end_headers()


def main(folder: str, repository: str, *command: str) -> int:
    """While `command` runs, it finds the image in `folder` under any tag of `repository`."""
    key = secrets.token_hex()  # the machine's other users can reach the port, and read any command line
    with (
        ThreadingTCPServer(("127.0.0.1", 0), partial(_Handler, Path(folder), key)) as server,
        tempfile.TemporaryDirectory() as private,
    ):
        Thread(target=server.serve_forever, daemon=True).start()
        entry = f'prefix = "{repository}"\nlocation = "127.0.0.1:{server.server_address[1]}/{key}"\ninsecure = true\n'
        (settings := Path(private, "registries.conf")).write_text(f"[[registry]]\n{entry}")
        return subprocess.call(command, env=os.environ | {"CONTAINERS_REGISTRIES_CONF": str(settings)})


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(str(error))
