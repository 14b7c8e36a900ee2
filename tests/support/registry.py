"""A real OCI registry on loopback."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server
from werkzeug.wrappers import Response


@contextmanager
def registry(folder, *, login=False, deletes=True):
    """Yields its address, and the variables under which Podman and skopeo accept it without TLS.

    With `login`, it lets in only `ci` with the password `secret`.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    storage = {"filesystem": {"rootdirectory": str(folder / "registry")}, "delete": {"enabled": deletes}}
    settings = {"version": "0.1", "storage": storage, "http": {"addr": address}}
    settings["log"] = {"level": "error", "accesslog": {"disabled": True}}
    if login:
        (folder / "htpasswd").write_text("ci:$2b$04$jiJ5KTb7sf2V1uylXgylEu5HC5vbuyC92sNM2JwLZsWBySQILaiJi\n")
        settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
    (folder / "registry.yml").write_text(json.dumps(settings))
    (folder / "registries.conf").write_text(f'[[registry]]\nlocation = "{address}"\ninsecure = true\n')
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", folder / "registry.yml"], **quiet) as server:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert server.poll() is None, "the registry did not start"
                time.sleep(0.05)
            yield address, {"CONTAINERS_REGISTRIES_CONF": str(folder / "registries.conf")}
        finally:
            server.kill()


@contextmanager
def denying_unknown_repositories(address, folder):
    """Stands in front of that registry, and as Docker Hub does, denies reading a repository until its first push."""
    # The proxy cannot pass a chunked upload on, but the registry names its own address for those.
    proxy, known = ProxyMiddleware(None, {"/": {"target": f"http://{address}/", "host": address}}), set()
    denial = json.dumps({"errors": [{"code": "DENIED", "message": "requested access to the resource is denied"}]})

    def app(environ, start_response):
        path, reads = environ["PATH_INFO"], environ["REQUEST_METHOD"] in ("GET", "HEAD")
        repository, manifest, _ = path.partition("/manifests/")
        if (manifest and reads and repository not in known) or not (reads or front.signed_in):
            return Response(denial, 403, content_type="application/json")(environ, start_response)
        known.update([repository] if manifest else [])
        return proxy.proxy_to(proxy.targets["//"], path, "/")(environ, start_response)

    server = make_server("127.0.0.1", 0, app, threaded=True)
    front = SimpleNamespace(address=f"127.0.0.1:{server.port}", signed_in=True)
    with (folder / "registries.conf").open("a") as conf:
        conf.write(f'[[registry]]\nlocation = "{front.address}"\ninsecure = true\n')
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield front
    finally:
        server.shutdown()
