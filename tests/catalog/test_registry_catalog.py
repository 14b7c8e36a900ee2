"""The catalog in a real registry on loopback."""

import base64
import itertools
import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from support.cli import Scratch
from support.registry import denying_unknown_repositories, registry
from support.sharing import Pushed, machine, race, raw_manifest, served
from support.shelf import Containers, own_image_store

from cibake import api
from cibake.api.sharing import share
from cibake.base.errors import InputError, RefusedError, ToolError
from cibake.base.progress import SILENT
from cibake.catalog.channels import rollback
from cibake.project import cache_folder
from cibake.records.ledger import Ledger
from cibake.starter.pipelines import render_pipeline
from cibake.targets.container import manifests
from cibake.targets.container.registry import Repository
from cibake.targets.container.registry_catalog import RegistryCatalog
from cibake.targets.registry import open_catalog

NAME = Containers.name
LEAST = ["--keep-builds=0", "--keep-rollbacks=0", "--keep-days=0"]
pytestmark = pytest.mark.slow


class KilledError(BaseException):
    pass


@pytest.fixture
def site(tmp_path, tmp_path_factory, monkeypatch):
    """Starts a registry. This process is the first machine, and `machine` gives others."""

    def start(**options):
        address, variables = stack.enter_context(registry(tmp_path, **options))
        (tmp_path / "auth.json").write_text("{}")
        own = own_image_store(tmp_path_factory.mktemp("s") / "s") | {"CIBAKE_CACHE": str(tmp_path / "cache")}
        for name, value in (variables | own | {"REGISTRY_AUTH_FILE": str(tmp_path / "auth.json")}).items():
            monkeypatch.setenv(name, value)
        table = f'[registry]\nrepository = "{address}/ci"\ncatalog = true\nprune = true\n'

        def project(name="first", text=table):
            (scratch := Scratch(tmp_path / name)).write("cibake.toml", text)
            return scratch

        def other(name):
            return machine(tmp_path / name, table, tmp_path_factory.mktemp("s"))

        return SimpleNamespace(address=address, root=f"{address}/ci", table=table, project=project, machine=other)

    with ExitStack() as stack:
        yield start


def kill_at(patch, step):
    """Ends the caller right after its write number `step` to the registry."""
    count, copy = itertools.count(1), Repository._copy

    def counted(*arguments, reads=False):
        found = copy(*arguments, reads=reads)
        if not reads and next(count) == step:
            raise KilledError
        return found

    patch.setattr(Repository, "_copy", counted)


def test_a_second_machine_with_an_empty_home_rolls_back_and_collects(site, tmp_path):
    site = site()
    shelf, remote = Containers(site.project()), Repository(f"{site.root}/{NAME}")
    good, bad = shelf.promoted(2)
    api.promote(f"{NAME}:{bad}", project=shelf.scratch.project)
    assert not (shelf.scratch.project.home / "catalog").exists()

    second = site.machine("second")
    assert second.json("rollback", NAME, "--reason", "it hangs")["tag"] == good
    assert served(remote.name, "stable") == shelf.release(good).artifact.fingerprint
    assert not (second.root / ".cibake").exists()
    with pytest.raises(RefusedError, match=r"rolled back from stable.*it hangs"):
        shelf.promote(bad)

    digest = remote.digest(bad)
    attached = raw_manifest(remote.reference(digest.replace(":", "-")))["manifests"]
    doomed = [digest, manifests.as_pushed(remote, digest), *(entry["digest"] for entry in attached)]
    assert len(set(filter(None, doomed))) == 4
    second.run("gc", NAME, "--delete", *LEAST)
    assert set(remote.tags()) == {good, "stable"}
    assert not any(map(remote.digest, doomed))
    assert shelf.catalog.removed(bad).artifact.copies == {remote.name: digest}


def test_a_pipelines_rollback_gets_skopeo_by_its_hash_and_needs_no_package_manager(site, tmp_path):
    cache, site = str(cache_folder()), site()
    shelf = Containers(site.project())
    good, _ = shelf.promoted(2)
    job, commit = site.machine("job"), "a" * 40
    script = render_pipeline("gitlab", aws=False, registry=job.project.settings.registry)["ci/install-cibake.sh"]
    installed = job.root / "cibake-installs" / commit  # as if the script had installed cibake itself
    job.write(installed / "complete", "")
    job.write(installed / "bin/python", f'#!/bin/sh\nexec {sys.executable} "$@"\n').chmod(0o755)
    (bare := tmp_path / "bare").mkdir()
    for name in ("sh", "mkdir", "flock"):
        (bare / name).symlink_to(shutil.which(name))
    env = {"PATH": str(bare), "XDG_CACHE_HOME": str(job.root), "CIBAKE_CACHE": cache}
    env["CIBAKE_SOURCE"] = f"git+https://example.com/cibake@{commit}"
    said = subprocess.check_output(["sh", job.write("install.sh", script), "channels"], cwd=job.root, env=job.env | env)
    job.env["PATH"] = said.decode().strip()
    assert job.json("rollback", NAME)["tag"] == good
    assert served(f"{site.root}/{NAME}", "stable") == shelf.release(good).artifact.fingerprint


def test_a_pushed_image_has_annotations_an_sbom_and_a_report(site, monkeypatch):
    site = site()
    pipeline = {"GITHUB_SERVER_URL": "https://git.example.com", "GITHUB_REPOSITORY": "team/ci", "GITHUB_SHA": "abc"}
    for name, value in pipeline.items():
        monkeypatch.setenv(name, value)
    shelf = Containers(site.project(text=site.table.replace("catalog = true", "")))
    (tag,) = shelf.verified(1)
    release, project = shelf.release(tag), shelf.scratch.project
    for _ in range(2):
        assert api.promote(NAME, project=project).warnings == []

    def get(path):
        accept = {"Accept": f"{manifests.MANIFEST}, {manifests.INDEX}"}
        return httpx.get(f"http://{site.address}/v2/ci/{NAME}/{path}", headers=accept, trust_env=False)

    image = get("manifests/stable")
    digest = image.headers["Docker-Content-Digest"]
    assert image.content == get(f"manifests/{tag}").content
    assert image.json()["config"]["digest"] == f"sha256:{release.artifact.fingerprint}"
    found = {key.removeprefix(manifests.OCI): value for key, value in image.json()["annotations"].items()}
    wanted = {"title": NAME, "version": tag, "source": "https://git.example.com/team/ci", "revision": "abc"}
    assert found.items() >= (wanted | {"created": release.built.isoformat()}).items()
    documents = {}
    sbom, report = get(f"manifests/{digest.replace(':', '-')}").json()["manifests"]
    for entry in (sbom, report):
        referrer = get(f"manifests/{entry['digest']}").json()
        assert referrer["subject"] == {"mediaType": manifests.MANIFEST, "digest": digest, "size": len(image.content)}
        assert referrer["annotations"] == entry["annotations"]
        assert entry.get("artifactType") in (referrer["artifactType"], None)  # as far as this skopeo can write it
        documents[referrer["artifactType"]] = get(f"blobs/{referrer['layers'][0]['digest']}")
    assert documents["application/vnd.cyclonedx+json"].text == api.sbom(NAME, project=project)
    assert documents["application/vnd.cibake.report.v1+json"].json().items() >= {"tag": tag, "passed": True}.items()


def test_a_registry_that_refuses_the_reports_media_type_still_lists_the_sbom(site, monkeypatch):
    site, upload = site(), Repository.upload
    shelf = Pushed(site.project(text=site.table.replace("catalog = true", "")), site.root)

    def choosy(repository, tag, manifest, blobs=()):
        if b"vnd.cibake.report" in manifest:
            raise ToolError("manifest invalid: unknown media type")
        upload(repository, tag, manifest, blobs)

    monkeypatch.setattr(Repository, "upload", choosy)
    shelf.verified(1)
    moved = api.promote(NAME, project=shelf.scratch.project)
    (entry,) = raw_manifest(shelf.remote.reference(moved.copies[shelf.remote.name].replace(":", "-")))["manifests"]
    assert entry["annotations"][f"{manifests.OCI}title"] == "sbom.cdx.json"
    assert "unknown media type" in moved.warnings[-1]


def test_an_image_left_out_of_a_migration_gets_no_second_history_and_holds_up_no_other(site):
    site = site()
    Pushed(site.project(text=""), site.root).build()
    RegistryCatalog(site.root).swap("other/container/ledger.json", Ledger().stored(), None)
    project = site.project().project
    with pytest.raises(InputError, match=f"history of {NAME} is still on this machine"):
        open_catalog(project, NAME, None)
    assert open_catalog(project, "other", None).ledger() == Ledger()


@pytest.mark.long
def test_a_move_and_a_list_cost_no_more_after_a_year_but_for_its_rollbacks(site, monkeypatch):
    site, runs, run = site(), [], Repository._skopeo
    shelf = Pushed(site.project(), site.root)
    (old,), (new,) = shelf.promoted(1), shelf.verified(1)
    (move,), release = shelf.catalog.ledger().history, shelf.release(old)
    year = []
    for day in range(365):
        year += [move.model_copy(update={"tag": f"2025.01.01-{day}", "channel": each}) for each in ("canary", "stable")]
        if day % 30 == 29:
            year.append(move.model_copy(update={"tag": f"2025.01.01-{day - 1}", "action": "rollback"}))
            shelf.catalog.remember(release.model_copy(update={"tag": f"2025.01.01-{day}"}))
    past = [*year, move.model_copy(update={"channel": "canary"}), move]
    shelf.catalog.change(lambda ledger: ledger.model_copy(update={"history": past}))
    monkeypatch.setattr(Repository, "_skopeo", lambda *words, **more: runs.append(words) or run(*words, **more))
    project, cost = shelf.scratch.project, {}
    for command, argument in {api.promote: f"{NAME}:{new}", api.rollback: NAME, api.list: None}.items():
        runs.clear()
        command(argument, project=project)
        cost[command] = len(runs)
    assert cost[api.promote] <= 40 + 12 and cost[api.rollback] <= 28 and cost[api.list] <= 8


@pytest.mark.long
def test_a_release_is_pushed_before_any_promotion_unless_it_has_failed(site):
    site = site()
    shelf = Containers(site.project())
    built, failed = shelf.build(), shelf.verify(shelf.build(), "failed")
    for tag in (built, failed):
        share(shelf.catalog, shelf.release(tag), SILENT)
    remote = Repository(f"{site.root}/{NAME}")
    digest = shelf.release(built).artifact.copies[remote.name]
    assert set(remote.tags()) == {built, digest.replace(":", "-")}


def test_an_image_in_dockers_format_is_annotated_and_keeps_its_id(site):
    site = site()
    shelf, remote = Containers(site.project(text="")), Repository(f"{site.root}/x")
    podman = shelf.catalog.target.podman
    podman.run("push", "--format=v2s2", shelf.make().id, f"docker://{remote.name}:1")
    before = served(remote.name, "1")
    manifests.annotate(remote, "1", remote.digest("1"), {"a": "b"})
    assert raw_manifest(f"{remote.name}:1")["annotations"]["a"] == "b"
    podman.run("rmi", "--all")
    assert podman.run("pull", "--quiet", f"{remote.name}:1").stdout.split() == [before]


@pytest.mark.long
def test_a_writer_killed_after_any_request_blocks_nobody_and_changes_no_answer(site, monkeypatch):
    root, seen = site(deletes=False).root, []
    monkeypatch.setattr(Repository, "tags", None)  # so a listing that pages or lags cannot matter

    def append(word):
        storage = RegistryCatalog(root)
        while True:
            data, version = storage.read("x/ledger.json") or (b"", None)
            if storage.swap("x/ledger.json", data + word, version):
                return data + word

    seen.append(append(b"."))
    for step in range(1, 6):
        with monkeypatch.context() as patch, pytest.raises(KilledError):
            kill_at(patch, step)
            append(b"%d" % step)
        seen.append(append(b"."))
    assert seen == [b".", b"..", b"...", b"...3.", b"...3.4.", b"...3.4.5."]


@pytest.mark.long
def test_a_rollback_holds_against_promotions_that_race_it(site):
    site = site()
    shelf = Pushed(site.project(), site.root)
    (good, bad), (newer,) = shelf.promoted(2), shelf.verified(1)
    other = open_catalog(shelf.scratch.project, NAME, None)

    def before_next(owner, method, interloper):
        def first(*arguments):
            delattr(owner, method)
            interloper()
            return getattr(owner, method)(*arguments)

        setattr(owner, method, first)

    # The promotion is in the history, and writes the tag only after the rollback has finished.
    before_next(shelf.catalog.target, "publish", lambda: rollback(other, good))
    assert shelf.promote(newer).channels["stable"] == shelf.stable == good
    rollback(other, bad)
    # It lands after a plain rollback has read the history, where one release back would now be the bad one.
    before_next(other.target.storage(), "swap", lambda: shelf.promote(newer, despite_rollback="again"))
    assert rollback(other).release.tag == shelf.stable == good
    # It has read the history, in which nothing spoke against it, when a promotion and a rollback land.
    (last,) = shelf.verified(1)
    second = Pushed(site.project("second"), site.root)
    before_next(shelf.catalog.target.storage(), "swap", lambda: (second.promote(last), rollback(other)))
    with pytest.raises(RefusedError, match="was rolled back"):
        shelf.promote(last)
    assert shelf.stable == good


@pytest.mark.long
@pytest.mark.parametrize("count", [3, 100])
def test_racing_promotions_lose_nothing(site, count):
    site = site(deletes=False)
    tags = Pushed(site.project(text=""), site.root).verified(count)
    api.migrate(project=site.project().project)
    race(Pushed(site.project(), site.root), tags)


@pytest.mark.long
def test_it_uses_dockers_login_podmans_and_a_credential_helper(site, tmp_path):
    site = site(login=True)
    login = ["podman", "login", "--username=ci", "--password-stdin", site.address]
    subprocess.run(login, input=b"secret", check=True, capture_output=True)
    Pushed(site.project(), site.root).build()
    second = site.machine("second")
    assert "podman login" in second.run("list", code=3).stderr

    (config := Path(second.env["HOME"], ".docker/config.json")).parent.mkdir()
    config.write_text(json.dumps({"auths": {site.address: {"auth": base64.b64encode(b"ci:secret").decode()}}}))
    assert NAME in second.run("list").stdout
    config.write_text(json.dumps({"credHelpers": {site.address: "trial"}}))
    assert "credential helper" in second.run("list", code=3).stderr  # and not "No builds yet"
    (helper := tmp_path / "docker-credential-trial").write_text(
        """#!/bin/sh\necho '{"Username": "ci", "Secret": "secret"}'\n"""
    )
    helper.chmod(0o755)
    second.env["PATH"] += f":{tmp_path}"
    assert NAME in second.run("list").stdout


def test_a_denial_is_not_an_empty_catalog_and_migrate_creates_the_repository(site, tmp_path):
    site = site()
    with denying_unknown_repositories(site.address, tmp_path) as front:
        project = site.project(text=site.table.replace(site.address, front.address)).project
        with pytest.raises(ToolError, match="`cibake migrate` creates it"):
            api.list(project=project)
        assert api.migrate(project=project) == api.list(project=project) == []


@pytest.mark.parametrize("catalog", [True, False])
def test_list_waits_once_for_a_registry_that_never_answers(site, monkeypatch, catalog):
    site, asked, run = site(), [], Repository._skopeo
    if not catalog:
        shelf = Pushed(site.project(text=site.table.replace("catalog = true", "")), site.root)
        shelf.promote(shelf.promoted(1)[0], "canary")
    monkeypatch.setattr("cibake.targets.container.registry._PATIENCE", 1)
    monkeypatch.setattr(Repository, "_skopeo", lambda *words, **more: asked.append(words) or run(*words, **more))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        table = f'[registry]\nrepository = "127.0.0.1:{silent.getsockname()[1]}/ci"\ncatalog = {json.dumps(catalog)}\n'
        project = site.project(text=table).project
        if catalog:
            with pytest.raises(ToolError, match="deadline exceeded"):
                api.list(project=project)
        else:
            assert set(api.list(project=project)[0].unread) == {"stable", "canary"}
    assert len(asked) == 1


@pytest.mark.long
def test_a_refused_delete_fails_gc_and_names_the_setting(site):
    site = site(deletes=False)
    shelf = Pushed(site.project(), site.root)
    shelf.build()
    (item,) = api.gc(NAME, delete=True, keep_builds=0, keep_days=0, project=shelf.scratch.project)
    assert (item.state, "`prune = false`" in item.why) == ("failed", True)
    project = site.project(text=site.table.replace("prune = true", "")).project
    assert [item.state for item in api.gc(NAME, delete=True, project=project)] == ["removed"]


def local_history(site):
    """Releases that were never pushed: one is on the channel, and one has been rolled back."""
    shelf = Containers(site.project(text=""))
    good, bad = shelf.promoted(2)
    rollback(shelf.catalog)
    return shelf.catalog.ledger(), good, bad


@pytest.mark.long
def test_a_local_catalog_moves_to_the_registry(site):
    site = site()
    before, good, bad = local_history(site)
    with pytest.raises(InputError, match="cibake migrate"):
        api.list(project=site.project().project)
    (moved,) = site.project().json("migrate")["images"]
    assert (moved["releases"], moved["moves"], moved["warnings"]) == (2, 3, [])
    assert Path(moved["backup"]).read_bytes() == before.stored(indent=1)
    assert api.migrate(project=site.project().project) == []

    second = site.machine("second")
    (image,) = second.json("list")["images"]
    (digest,) = image["releases"][0]["copies"].values()
    assert (len(image["history"]), image["unfinished"], image["disagreements"]) == (3, [], [])
    assert served(f"{site.root}/{NAME}", "stable") == before.release(good).artifact.fingerprint
    assert len(raw_manifest(f"{site.root}/{NAME}:{digest.replace(':', '-')}")["manifests"]) == 2
    assert "was rolled back" in second.run("promote", f"{NAME}:{bad}", code=1).stderr

    Pushed(site.project("rival", text=""), site.root).build()
    with pytest.raises(RefusedError, match=f"{good} is another build there"):
        api.migrate(project=(rival := site.project("rival").project))
    assert list(rival.home.rglob("ledger.json"))


@pytest.mark.long
def test_a_migration_that_is_killed_again_and_again_ends_as_one_that_is_not(site, monkeypatch):
    site = site()
    before, good, _ = local_history(site)
    project, done = site.project().project, None
    for step in itertools.count(1):
        with monkeypatch.context() as patch, suppress(KilledError):
            kill_at(patch, step)
            done = api.migrate(project=project)
        if done:
            break
    (image,) = api.list(project=project)
    assert step > 5
    assert (image.history, image.unfinished, image.disagreements) == (before.history, [], [])
    assert [bool(release.copies) for release in image.releases] == [True, True]
    assert served(f"{site.root}/{NAME}", "stable") == before.release(good).artifact.fingerprint


@pytest.mark.long
def test_one_machine_builds_a_second_verifies_and_a_third_promotes(scratch, tmp_path, tmp_path_factory):
    with registry(tmp_path) as (address, variables):
        table = f'[registry]\nrepository = "{address}/ci"\ncatalog = true\n'
        scratch.env |= variables
        scratch.write("cibake.toml", table)
        scratch.write("images/shared.yaml", "os: debian-12\n")
        scratch.run("lock", "shared")
        built = scratch.json("build", "shared")
        try:
            # It keeps this machine's mirrors and downloads, but has neither the spec nor the image.
            second = Scratch(tmp_path / "second", **variables, **own_image_store(tmp_path_factory.mktemp("s") / "s"))
            second.write("cibake.toml", table)
            assert second.json("verify", "shared")["passed"]
            third = machine(tmp_path / "third", table, tmp_path_factory.mktemp("s"))
            third.env |= variables
            assert third.json("promote", "shared")["warnings"] == []
            assert served(f"{address}/ci/shared", "stable") == built["fingerprint"]
        finally:
            scratch.write("cibake.toml", "")
            podman = open_catalog(scratch.project, "shared", "container").target.podman
            podman.run("rmi", "--ignore", "--no-prune", built["artifact"])
