"""The faults, in groups that can run alone. Within a group, each run also has to recover from the one before."""

import hashlib
import signal
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import audit
from playground import Run, Site
from server import CONTENT, Server
from trial import Trial

from cibake.base.files import remove_tree
from cibake.records.ledger import Ledger
from cibake.targets.registry import open_catalog

TOOLS = 'tools: {python: "3.11", ninja: "1.13"}\n'
LINUX = f"os: debian-12\n{TOOLS}packages: {{apt: [make], pip: [six]}}\nfiles: [{{to: /srv/a, content: a}}]\n"
PLAIN = f"os: debian-12\n{TOOLS}packages: {{apt: [make]}}\n"  # one run of Packer makes it
WINDOWS = f"os: windows-2022\n{TOOLS}packages: {{pip: [six]}}\n"  # with a wheel, `python` is a stage
BARE = "os: debian-12\n"
_LEDGER = r"os\.rename .*ledger\.json"
_PLAYBOOK = r"ansible\.cli\.playbook"
_LOADING = r"^\S*podman pull --quiet dir:cibake-stage"
_KILL_AND_TERM = (signal.SIGKILL, signal.SIGTERM)
_GC = "gc --delete --keep-builds=0 --keep-days=0 --keep-rollbacks=0"


def _ledger(site: Site, name: str) -> Ledger:
    return open_catalog(site.project, name, "container").ledger()


def _spoil(path: Path) -> None:
    with path.open("r+b") as stream:
        stream.seek(path.stat().st_size // 100)
        stream.write(b"\xff" * (path.stat().st_size // 2))


def _linking(site: Site, _: Run) -> bool:
    return site.runs("cibake build") and any(site.cache.glob("assembled/.linking-*/packages/*"))


def _forget_assembled(site: Site) -> None:
    for name in ("assembled", "layers"):
        remove_tree(site.cache / name)


def lock(trial: Trial) -> None:
    site = trial.site
    site.write_spec("linux", LINUX)
    (site.root / "images/linux.lock").unlink(missing_ok=True)
    trial.interrupt("while apt resolves", "lock linux", trial.during("", "apt-get.* update"))
    trial.interrupt("as the lock is written", "lock linux", [r"os\.rename .*linux\.lock"])
    trial.recover("lock linux")


def base(trial: Trial) -> None:
    site = trial.site
    site.define("bare", BARE)
    site.forget_builds(base=True)
    trial.interrupt("in the base's bootstrap", "build bare", trial.during("bootstrapping", r"\bdpkg"))
    forget = partial(site.forget_builds, base=True)
    importing = trial.during("bootstrapping", r"^\S*podman import")
    trial.interrupt("as the base is imported", "build bare", importing, _KILL_AND_TERM, forget)
    trial.recover("build bare")


def download(trial: Trial) -> None:
    site, server, sha256 = trial.site, Server(), hashlib.sha256(CONTENT).hexdigest()
    site.define("blob", f"{BARE}downloads: [{{name: blob, kind: file, to: /opt/blob, url: '{server.url}'}}]")
    stored, unfinished = site.cache / "store" / sha256 / "blob", site.cache / "store/partial" / sha256
    stored.unlink()
    server.fault = "stall"
    trial.interrupt("in a download", "build blob", lambda _: server.stalling.is_set(), before=server.stalling.clear)
    server.fault = "cut"
    trial.expect("a download is cut every time", "build blob", [3], "cannot download")
    server.fault = "spoil"
    trial.expect("the server sends other bytes", "build blob", [2], "should have sha256")
    server.fault = "cut once"
    trial.expect("a download is cut once", "build blob")
    _spoil(stored)
    trial.expect("a file in the store is corrupt", "build blob")
    stored.unlink()
    unfinished.write_bytes(b"junk" * 1000)
    trial.expect("an unfinished download is corrupt", "build blob")
    server.shutdown()


def cache(trial: Trial) -> None:
    site = trial.site
    site.define("linux", LINUX)
    _forget_assembled(site)
    site.must("build linux --fresh")
    for path in (*site.cache.glob("layers/*/*.tar"), *site.cache.glob("debs/*.deb")):
        _spoil(path)
    trial.expect("the layers and a decompressed package are corrupt", "build linux", saying="is damaged")
    trial.recover("verify linux")
    for path in site.cache.glob("guest/*/python/bin/python3"):
        _spoil(path)
    trial.expect("the guest's Python is corrupt", "build linux")
    for path in site.cache.glob("guest/*/code/cibake/guest/listen.py"):
        path.unlink()
    trial.expect("the guest bundle lacks a file", "build linux")
    for name in ("layers", "guest"):  # so that a failure here is not blamed on later groups
        remove_tree(site.cache / name)


def container(trial: Trial) -> None:
    site = trial.site
    site.define("linux", LINUX)
    linking, forget = partial(_linking, site), partial(_forget_assembled, site)
    trial.interrupt("as conda packages are linked", "build linux", linking, before=forget)
    trial.interrupt("as a build's container starts", "build linux", trial.during("Stage 1", r"^\S*podman run"))
    trial.interrupt("in stage system", "build linux", trial.during("system: Packer", _PLAYBOOK))
    trial.interrupt("as the system's layers are saved", "build linux", [r"os\.rename .*/layers/system"])
    loading = trial.during("finish: Packer", _LOADING)
    trial.interrupt("as the layers are loaded", "build linux", loading, before=site.forget_builds)
    trial.interrupt("in stages python and finish", "build linux", trial.during("finish: Packer", _PLAYBOOK))
    trial.interrupt("as Python's layers are saved", "build linux", [r"os\.rename .*/layers/python"])
    trial.interrupt("as the release is loaded", "build linux", trial.during("", r"^\S*podman pull .*dir:cibake/"))
    trial.recover("build linux")
    site.define("plain", PLAIN)
    trial.interrupt("as pip is compiled", "build plain", trial.during("", r"^\S*podman run --rm"), before=forget)
    beside = trial.during("python: its layers", _LOADING)
    trial.interrupt("as the system loads beside Packer", "build plain", beside, before=site.forget_builds)
    trial.recover("build plain")


def crash(trial: Trial) -> None:
    """As when a job's whole cgroup is killed: no watcher is left, so the next run must do all."""
    site = trial.site
    site.define("linux", LINUX)
    layers = site.store / "overlay-layers/layers.json"

    def storing(run: Run) -> bool:
        return "finish: Packer" in run.said and site.runs(_LOADING) and "incomplete" in layers.read_text()

    trial.interrupt("as Podman stores a layer", "build linux", storing, [signal.SIGKILL])
    for name, moment in (("as Podman stores a layer", storing), ("in a stage", trial.during("finish: P", _PLAYBOOK))):
        site.forget_builds()
        run = site.start("build linux")
        missed = [] if run.reach(moment) else ["the moment never came"]
        site.kill_all()
        run.wait()
        trial.judge(f"SIGKILL to every process, {name}", [*missed, *audit.ending(site.run("build linux"), [0])])


def release(trial: Trial) -> None:
    site = trial.site
    site.define("bare", BARE)
    trial.interrupt("in the clean-up after Packer", "build bare", [r"Popen .*'rm', '--force'"])
    trial.interrupt("before a release is recorded", "build bare", [_LEDGER])
    trial.interrupt("after a release is recorded", "build bare", [_LEDGER, "."])
    trial.interrupt("as a verification boots", "verify bare", trial.during("Boot", r"^\S*podman run"))
    trial.interrupt("in the suites", "verify bare", trial.during("Run the suites", r"podman exec"))
    trial.interrupt("before a report is recorded", "verify bare", [_LEDGER], _KILL_AND_TERM)
    trial.recover("verify bare")


def channels(trial: Trial) -> None:
    site = trial.site
    site.define("bare", BARE)
    for _ in range(2):
        site.must("image bare --fresh")
    old, new = (release.tag for release in _ledger(site, "bare").releases)
    moments = {
        "before the move is recorded": [_LEDGER],
        "before the alias follows": [_LEDGER, "Popen .*'tag'"],
        "after the alias has followed": [_LEDGER, _LEDGER],
    }
    site.must(f"promote bare:{old}")
    again = "promote --despite-rollback=trial"
    for verb, command, start in (("promote", f"{again} bare:{new}", old), ("rollback", "rollback bare", new)):
        for name, moment in moments.items():
            trial.interrupt(f"in {verb}, {name}", command, moment, before=partial(site.must, f"{again} bare:{start}"))
        trial.recover(command)
    runs = [site.start(f"{again} bare:{tag}") for tag in (old, new)]
    trial.judge("two promotions at once", [*_all_succeed(runs), *audit.lagging_channels(site)])


def wine(trial: Trial) -> None:
    site = trial.site
    site.define("windows", WINDOWS)
    remove_tree(site.cache / "wine")
    trial.interrupt("as the blank prefix is made", "build windows", trial.during("Gather", "wineboot"))
    linking, forget = partial(_linking, site), partial(_forget_assembled, site)
    trial.interrupt("as conda packages are linked for Windows", "build windows", linking, _KILL_AND_TERM, forget)
    trial.interrupt("in Wine's stage python", "build windows", trial.during("python: Packer", _PLAYBOOK))
    trial.interrupt("as Wine's stage is saved", "build windows", [r"os\.rename .*/stages/\w"], _KILL_AND_TERM)
    trial.interrupt("in Wine's stage finish", "build windows", trial.during("finish: Packer", _PLAYBOOK))
    trial.interrupt("before a prefix is recorded", "build windows", [_LEDGER], [signal.SIGKILL])
    trial.recover("build windows")
    trial.interrupt("in Wine's suites", "verify windows", trial.during("Run the suites", r"python\.exe"))
    trial.interrupt("as gc removes a stage", _GC, [r"os\.remove .*ntdll\.dll"] * 2, [signal.SIGKILL])
    trial.recover("image windows")


def disk(trial: Trial) -> None:
    site = trial.site
    site.define("linux", LINUX)
    site.define("windows", WINDOWS)
    places = {"the cache": site.cache, ".cibake": site.home, "TMPDIR": site.temp, "Podman's store": site.store}

    def fill(place: str, kilobytes: int, command: str) -> None:
        with site.leave_free(places[place], kilobytes):
            problems = list(audit.ending(site.run(command), [3], "MB free"))
        trial.judge(f"{kilobytes:,} kB free in {place}: cibake {command}", problems)

    site.must("build linux")
    site.forget_builds()
    with site.in_memory(places):
        fill("the cache", 0, "build linux")
        (wheel,) = site.cache.glob("store/*/ninja-*manylinux*.whl")
        wheel.unlink()
        fill("the cache", 40, "build linux")
        fill("TMPDIR", 0, "lock linux --upgrade")
        fill("TMPDIR", 8, "build linux")
        fill(".cibake", 0, "build linux")
        fill("Podman's store", 0, "build linux")
        _forget_assembled(site)
        fill("the cache", 20_000, "build linux")
        fill("Podman's store", 20_000, "build linux")
        remove_tree(site.cache / "debs")
        fill("the cache", 1_000, "build linux --fresh")
        fill(".cibake", 20_000, "build windows")
        trial.recover("image linux")
        fill(".cibake", 0, "promote linux")
        trial.recover("promote linux")


def _all_succeed(runs: list[Run]) -> Iterator[str]:
    for run in runs:
        yield from audit.ending(run.wait(), [0])


def together(trial: Trial) -> None:
    site = trial.site
    site.define("linux", LINUX)
    site.define("other", f"{LINUX}env: {{OTHER: image}}\n")
    problems = list(_all_succeed([site.start("build linux"), site.start("build linux")]))
    tags = {release.tag for release in _ledger(site, "linux").releases}
    trial.judge("one image, twice at once", problems + ["a tag is missing"] * (len(tags) != 2))

    site.forget_builds()
    first = site.start("build linux")
    first.reach(trial.during("system: Packer", _PLAYBOOK))
    first.process.send_signal(signal.SIGSTOP)  # or it might finish the stage before the others have come to it
    runs = [site.start("build other"), site.start("build linux")]
    runs[0].reach(trial.during("waiting for another build"))
    first.process.kill()
    first.wait()
    problems = list(_all_succeed(runs))
    makers = sum("system: Packer" in run.said for run in runs)
    trial.judge("two images wait for a stage whose maker is killed", problems + ["not shared"] * (makers != 1))

    build = site.start("build linux")
    build.reach(lambda run: "Gather" in run.said)
    build.process.send_signal(signal.SIGSTOP)
    collecting = site.run(_GC)
    build.process.send_signal(signal.SIGCONT)
    trial.judge("gc, once a build has chosen its stages", _all_succeed([collecting, build]))

    build = site.start("build linux")
    build.reach(trial.during("finish: Packer", _PLAYBOOK))
    trial.judge("gc beside a build's last stage", _all_succeed([site.start(_GC), build]))
    trial.recover("image linux")


GROUPS = {
    group.__name__: group
    for group in (lock, base, download, cache, container, crash, release, channels, wine, disk, together)
}
