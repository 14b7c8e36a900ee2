"""Machines that share a registry, and races between them."""

import json
import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from cibake.catalog.channels import promote
from cibake.catalog.refs import Ref
from cibake.records.ledger import Artifact
from cibake.targets.container import manifests
from cibake.targets.container.registry import Repository, digest_of
from cibake.targets.registry import open_catalog
from support.cli import Scratch
from support.shelf import Shelf, own_image_store


def machine(folder, table, short_folder):
    """A project with an empty home, cache and image store. Podman wants a short path for that."""
    (folder / "home").mkdir(parents=True)
    homes = {"HOME": "home", "XDG_CONFIG_HOME": "home/.config", "XDG_RUNTIME_DIR": "home", "CIBAKE_CACHE": "cache"}
    variables = {name: str(folder / path) for name, path in homes.items()}
    scratch = Scratch(folder / "project", **variables, **own_image_store(short_folder / "s"))
    for name in ("REGISTRY_AUTH_FILE", "DOCKER_CONFIG"):
        scratch.env.pop(name, None)
    scratch.write("cibake.toml", table)
    return scratch


def raw_manifest(reference):
    argv = ["skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{reference}"]
    return json.loads(subprocess.check_output(argv))


def served(repository, tag):
    """The id of the image that a pull of that tag gets."""
    return raw_manifest(f"{repository}:{tag}")["config"]["digest"].removeprefix("sha256:")


class Pushed(Shelf):
    """Images without layers that are only in the registry, which are much quicker to make than an engine's."""

    def __init__(self, scratch, root):
        super().__init__(scratch)
        self.remote = Repository(f"{root}/{self.name}")

    def make(self):
        build = secrets.token_hex(6)
        config = json.dumps({"os": "linux", "author": build, "rootfs": {"type": "layers", "diff_ids": []}}).encode()
        fields = {"config": manifests.descriptor(manifests.CONFIG, config), "layers": []}
        manifest = manifests.encoded(manifests.MANIFEST, fields)
        self.remote.upload(digest := digest_of(manifest), manifest, [config])
        identity = {"id": f"localhost/cibake/{self.name}:{build}", "fingerprint": digest_of(config)[7:]}
        return Artifact(**identity, copies={self.remote.name: digest})

    @property
    def stable(self):
        tag = self.catalog.ledger().channels["stable"]
        assert served(self.remote.name, "stable") == self.release(tag).artifact.fingerprint
        return tag


def race(shelf, tags):
    """Promotes them all at once, each through a catalog of its own, and checks that nothing is lost."""
    start = threading.Barrier(len(tags))

    def racer(tag):
        start.wait()
        return promote(open_catalog(shelf.scratch.project, shelf.name, shelf.target), Ref(shelf.name, tag))

    with ThreadPoolExecutor(len(tags)) as pool:
        acknowledged = list(pool.map(racer, tags))
    (image,) = shelf.scratch.json("list", "--target", shelf.target)["images"]
    history = [(move["tag"], move["previous"]) for move in image["history"]]
    assert sorted(tag for tag, _ in history) == sorted(tags)
    assert [previous for _, previous in history] == [None, *(tag for tag, _ in history[:-1])]
    # Each was told the place that the history gives it.
    assert {(moved.release.tag, moved.previous) for moved in acknowledged} == set(history)
    assert (image["channels"], image["unfinished"], image["disagreements"]) == ({"stable": history[-1][0]}, [], [])
    assert served(shelf.remote.name, "stable") == shelf.release(history[-1][0]).artifact.fingerprint
