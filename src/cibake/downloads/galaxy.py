"""Runs ansible-galaxy, which resolves and downloads collections with the user's own server settings."""

import gzip
import json
import os
import re
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from cibake.base.errors import InputError, ToolError
from cibake.base.words import redact
from cibake.downloads.net import Location, open_client
from cibake.downloads.store import Store
from cibake.host.tools import capture
from cibake.project import Project
from cibake.records.lock import COLLECTIONS, Payload
from cibake.records.requirements import REQUIREMENTS, read_requirements

GALAXY = "galaxy"  # a payload's `source`, unless the requirements file gives its tarball, folder or repository
Entry = dict[str, Any]


class ConflictError(InputError):
    """No set of versions satisfies the requirements."""


def run_galaxy(project: Project, *arguments: str | Path) -> str:
    """In the project's folder, where its ansible.cfg is and its relative paths start."""
    argv = [sys.executable, "-P", "-W", "ignore", "-m", "ansible.cli.galaxy", "collection", *arguments]
    done = capture(argv, cwd=project.root, env=os.environ | {"LC_ALL": "C.UTF-8", "ANSIBLE_FORCE_COLOR": "0"})
    if done.returncode == 0:
        return done.stdout
    said = redact(done.stderr.split("[ERROR]: ", 1)[-1].partition("Traceback (most recent")[0].strip())
    if "Failed to resolve the requested dependencies" in said:
        raise ConflictError(said, where=REQUIREMENTS, fix="correct the names, or loosen the versions")
    fix = "check that file, and the Galaxy servers in ansible.cfg or the ANSIBLE_GALAXY_* variables"
    raise ToolError(f"ansible-galaxy failed: {said}", where=REQUIREMENTS, fix=fix)


def install_collections(project: Project, tarballs: Iterable[Path], folder: Path) -> None:
    run_galaxy(project, "install", "--offline", "--no-deps", "--force", "-p", folder, *tarballs)


def exactly(payload: Payload, entries: Sequence[Entry]) -> Entry:
    """The requirement for a locked version, from the server that the file names for it, if any."""
    listed = next((entry for entry in entries if entry.get("name") == payload.name), {})
    return listed | {"name": payload.name, "version": payload.version}


def download_collections(project: Project, entries: Sequence[Entry], *options: str) -> list[Payload]:
    """Resolves the entries, and puts each collection's tarball in the store."""
    with tempfile.TemporaryDirectory() as folder:
        wanted, out = Path(folder, "wanted.yml"), Path(folder, "out")
        wanted.write_text(json.dumps({"collections": entries}))
        output = run_galaxy(project, "download", "-vvv", "--no-cache", "-r", wanted, "-p", out, *options)
        return [_store(project, path, output) for path in sorted(out.iterdir()) if path.name != "requirements.yml"]


def _store(project: Project, path: Path, output: str) -> Payload:
    """Only ansible-galaxy's `output` tells where a tarball came from."""
    with tarfile.open(path) as archive:
        info = json.load(archive.extractfile("MANIFEST.json"))["collection_info"]  # type: ignore[arg-type]
    name, version = f"{info['namespace']}.{info['name']}", str(info["version"])
    file = re.sub(r"[^\w.+-]", "_", f"{name.replace('.', '-')}-{version}.tar.gz")
    if f"Created collection for {name} at" in output:
        path = _repacked(path)
    with open_client() as client:
        sha256, size = Store(project).pin(client, Location(path.as_uri()), file)
    return Payload(
        group=COLLECTIONS,
        kind="url",
        source=GALAXY if f"'{name}:{version}' obtained from server" in output else "requirements",
        name=name,
        version=version,
        file=file,
        size=size,
        sha256=sha256,
        requires=sorted(filter(is_name, info.get("dependencies") or {})),
    )


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"\w+\.\w+", text))


def _repacked(path: Path) -> Path:
    """What ansible-galaxy builds from a folder or a repository holds times, so its sha256 would never repeat."""
    out = path.with_suffix(".repacked")
    with (
        tarfile.open(path) as archive,
        gzip.GzipFile(out, "wb", compresslevel=0, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as copy,
    ):
        for member in sorted(archive, key=lambda member: member.name):
            member.mtime, member.pax_headers = 0, {}
            copy.addfile(member, archive.extractfile(member) if member.isfile() else None)
    return out


def restore_collections(project: Project, missing: Sequence[Payload], relock: str, *, offline: bool) -> dict[str, Path]:
    """Downloads locked collections that the store lacks, by sha256. Offline, only those in local files and folders."""
    listed = read_requirements(project)
    entries = [] if offline else [exactly(payload, listed) for payload in missing if payload.source == GALAXY]
    if any(payload.source != GALAXY for payload in missing):
        for entry in listed:
            place = entry.get("name") or entry.get("source", "")
            direct = entry.get("type", GALAXY) != GALAXY or not is_name(place)
            if direct and (not offline or (project.root / entry.get("source", place)).exists()):
                entries.append(entry)
    found = {item.name: item.sha256 for item in download_collections(project, entries, "--no-deps")} if entries else {}
    for payload in missing:
        if found.get(payload.name, payload.sha256) != payload.sha256:
            problem = f"{payload.file} should have sha256 {payload.sha256}, but its source gave {found[payload.name]}"
            fix = f"find out why the file differs; to accept it, run `{relock} --upgrade {payload.name}`"
            raise InputError(problem, where=REQUIREMENTS, fix=fix)
    return {item.sha256: path for item in missing if (path := Store(project).find(item.sha256, item.file))}
