"""Records what cibake writes and prints, in `expected/`. `make golden` runs it.

It uses only the command line and released names, so that it runs on an earlier release too:

    PYTHONPATH=THAT_CHECKOUT/tests THAT_CHECKOUT/.venv/bin/python tests/golden/record.py [CASE...]

Packer, Podman and Wine are the scripts in `inputs/bin`, and each locked file is replaced by a tiny one.
"""

import base64
import difflib
import io
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path

from ruamel.yaml import YAML
from support.binaries import dll, exe, shared_object
from support.cli import Scratch
from support.servers import Packages, sha256

HERE = Path(__file__).parent
EXPECTED = HERE / "expected"
STORED = HERE.parent / "formats/1"
CATALOG = "catalog/windows-gpu/wine"
SHIPPED = ("linux-cpu", "linux-gpu", "linux-compat", "windows-cpu", "windows-gpu")
# What differs from one run to the next.
MASKS = {
    r"127\.0\.0\.1:\d+": "127.0.0.1:PORT",
    r'(ssh_port += |"ansible_port": )\d+': r"\1PORT",
    r"/guest/[0-9a-f]{20}": "/guest/BUNDLE",  # a digest of cibake's source
    r"\w{64}(?=(/|\\\\)environment\.tar)": "DIGEST",  # rattler notes its own version in what it links
    r"\b(ami|sg)-[0-9a-f]{8,17}\b": r"\1-ID",
    r"ssh-rsa [\w+/=]+": "ssh-rsa KEY",
    r"\?X-Amz-[^\"]+": "?SIGNATURE",
}
BUILD_MASKS = {
    r"(?<=cibake-stage:)\w{32}": "KEY",
    r"(?<![0-9a-f])[0-9a-f]{12}(?![0-9a-f])": "BUILD",
    r"\d{4}-\d\d-\d\d(T[\d:.]+(Z|\+00:00)?)?": "DATE",
    r'("cibake:lock" = ")\w+': r"\1DIGEST",  # covers the base AMI's random id
    r'(-lt |"deadline": )\d+|\d\d:\d\d:\d\d(?= UTC)': r"\1TIME",
    r'(saved\\": )[\d.]+': r"\1TIME",
}


def released(name):
    module, _, attribute = name.partition(":")
    return getattr(__import__(module, fromlist=[attribute]), attribute)


def masked(text, masks):
    for pattern, mask in masks.items():
        text = re.sub(pattern, mask, text)
    return text


def as_json(value, indent=""):
    """In its own order, with each short list or object on one line."""
    line, inner = json.dumps(value), indent + " "
    if len(line) <= 240 or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + as_json(item, inner) for item in value) + f"\n{indent}]"
    items = (f"{inner}{json.dumps(key)}: {as_json(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"


def project_in(folder):
    """A project with its own cache, whose programs are the stand-ins."""
    root = shutil.copytree(HERE / "inputs", folder / "project")
    (root / "handed").mkdir()
    (root / "artifact").write_text("sha256:" + "a" * 64)
    (folder / "tmp").mkdir()
    scratch = Scratch(root, CIBAKE_CACHE=str(folder / "cache"), TMPDIR=str(folder / "tmp"))
    scratch.env["PATH"] = f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return scratch


def tiny_file(payload):
    """The name and bytes of what stands in for a locked file."""
    if payload["kind"] != "conda":
        return payload["file"], payload["file"].encode()
    index = {"name": payload["name"], "version": payload["version"], "build": "0", "build_number": 0}
    names = ["bin/python3", "lib/os.py", "python.exe", "python3.dll"] if payload["name"] == "python" else []
    paths = [{"_path": name, "path_type": "hardlink", "sha256": sha256(b""), "size_in_bytes": 0} for name in names]
    info = {"info/index.json": index | {"subdir": "noarch"}, "info/paths.json": {"paths": paths, "paths_version": 1}}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, data in ({k: json.dumps(v).encode() for k, v in info.items()} | dict.fromkeys(names, b"")).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return f"{payload['name']}-{payload['version']}-0.tar.bz2", packed.getvalue()


def shrink_lock(scratch, name, source, **changes):
    """Copy a lock without its packages' dependencies, and put a tiny file in the store for each payload."""
    lock = json.loads(source.read_text())
    for section in lock["targets"].values():
        wanted = {
            "python",
            "powershell",
            "vc14_runtime",
            "base-files",
            *(key.split(".", 2)[-1] for key in section["asked"]),
        }
        kept = [each for each in section["payloads"] if each["kind"] in ("pypi", "url") or each["name"] in wanted]
        section.update(changes, payloads=kept)
        for payload in kept:
            file, data = tiny_file(payload)
            payload.update(file=file, sha256=sha256(data), size=len(data), requires=[])
            stored = Path(scratch.env["CIBAKE_CACHE"], "store", payload["sha256"], file)
            stored.parent.mkdir(parents=True, exist_ok=True)
            stored.write_bytes(data)
    scratch.write(f"images/{name}.lock", json.dumps(lock))


def readable_variables(text):
    """The file is one line of YAML. Its `!unsafe` tag is kept as a first line."""
    head, body = re.fullmatch(r"(?s)(cibake: (?:!unsafe )?)(.*)", text).groups()
    variables = YAML(typ="safe").load(body)
    if manifest := variables.get("manifest"):
        manifest["content"] = json.loads(manifest["content"])
    return f"{head}\n {as_json(variables, ' ')}\n"


def readable_user_data(text):
    """Windows' user data carries its values as JSON in base64."""
    return masked(re.sub(r"eyJ[\w+/=]{40,}", lambda found: base64.b64decode(found[0]).decode(), text), BUILD_MASKS)


def handed_to_packer(scratch):
    """All the files of the last stage, and the template and variables of those before it.

    Packer runs twice for Wine: the tiny wheels cannot be unpacked beside the first run, so they go to their roles.
    """
    stages = sorted((scratch.root / "handed").iterdir())
    for stage in stages:
        private = (stage / ".folder").read_text().strip()
        for path in sorted(stage.glob("[a-z]*")):
            if stage == stages[-1] or path.name in ("image.pkr.hcl", "variables.yml"):
                text = path.read_text().replace(private, "PRIVATE")
                text = {"variables.yml": readable_variables, "user-data": readable_user_data}.get(path.name, str)(text)
                masks = {} if path.name == "variables.yml" else BUILD_MASKS
                yield f"stage-{stage.name}/{path.name}", masked(text, masks)


def shipped_build(name, folder):
    scratch, images = project_in(folder), released("cibake:resources").IMAGES
    for spec in images.glob("*.yaml"):
        shutil.copy(spec, scratch.root / "images")
    shrink_lock(scratch, name, images / f"{name}.lock")
    scratch.run("build", name, "--offline")
    # The templates hardly differ between specs, so those of one spec for each target are enough.
    return {file: text for file, text in handed_to_packer(scratch) if "gpu" in name or "variables" in file}


def ami_build(name, folder, **aws):
    with import_module("support.cloud.server").running_cloud() as cloud:
        scratch, windows = project_in(folder), {"platform": "windows"} if "windows" in name else {}
        base = cloud.add_image("base", **windows).id
        made = cloud.add_image("made", tags={"cibake:catalog": "cibake-tests/cibake"}, **windows).id  # as Packer would
        cloud.project(scratch.root, ["us-east-1"], allow=["192.0.2.0/24"], stages=False, tags={"team": "ci"}, **aws)
        scratch.write("cibake.toml", 'packer = "bin/packer"\n' + (scratch.root / "cibake.toml").read_text())
        scratch.write("artifact", f"us-east-1:{made}")
        shrink_lock(scratch, name, HERE / f"inputs/images/{name}.lock", base_image=f"us-east-1/{base}")
        scratch.run("build", name, "--target", "ami", "--offline")
        # Refusing the launch shows its user data, with no instance to wait for.
        cloud.gateway.deny("ec2:RunInstances")
        scratch.run("verify", name, "--target", "ami", code=3)
        launch = next(call for call in cloud.gateway.calls if call.matches("ec2:RunInstances"))
    user_data = readable_user_data(base64.b64decode(launch.params["UserData"]).decode())
    files = dict(handed_to_packer(scratch)) | {"verify/user-data": user_data}
    return {file: text for file, text in files.items() if not aws or "user-data" in file}


def locks(folder):
    """A first lock and a relock against a local mirror, beside a stored section that must be written back as it was."""
    scratch, stored = project_in(folder), (STORED / "images/linux-gpu.lock").read_text()
    scratch.write("images/app.yaml", 'os: windows-2022\ntools: {python: "3.12"}\npackages: {conda: [a], pip: [b]}')
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(zipfile.ZipInfo("b-1.0.dist-info/METADATA"), "Metadata-Version: 2.1\nName: b\nVersion: 1.0\n")
    with Packages() as mirror:
        scratch.write("cibake.toml", f'[mirrors]\npypi = "{mirror.url}/simple"\nconda = "{mirror.url}"\n')
        mirror.ranges = False
        mirror.add_file("b", "b-1.0-py3-none-any.whl", wheel.getvalue())
        for name, version, *depends in map(str.split, ["python 3.12.1", "pip 25.0 python", "vc14_runtime 14", "a 1"]):
            mirror.add_conda(name, version, depends)
        files = {"first.json": scratch.json("lock", "app")}
        files["first.lock"] = (scratch.root / "images/app.lock").read_text()
        mirror.add_conda("a", "2", ["c"])
        mirror.add_conda("c", "1")
        shutil.rmtree(folder / "cache/repodata")
        files["upgrade.json"] = scratch.json("lock", "app", "--upgrade", "a")
        files["upgrade.lock"] = (scratch.root / "images/app.lock").read_text()
        scratch.write("images/app.lock", stored)
        scratch.run("lock", "app")
    written = (scratch.root / "images/app.lock").read_text()
    changes = difflib.unified_diff(stored.splitlines(True), written.splitlines(True), "stored", "written", n=0)
    return files | {"written-back.diff": "".join(changes)}


def starter(folder):
    files, requirements = {}, HERE / "inputs/requirements.txt"
    for name, arguments in {
        "github": ["linux-cpu", "windows-gpu", "--pipeline", "github"],
        "gitlab": ["linux-cpu", "windows-gpu", "--pipeline", "gitlab"],
        "from-list": ["app", "--from", requirements, "--pipeline", "none"],
    }.items():
        scratch = Scratch(folder / name)
        scratch.run("init", *arguments)
        for path in sorted(scratch.root.rglob("*")):
            if path.is_file() and not path.name.endswith((".lock", ".schema.json")):  # other cases have those
                # Under another name, so that git and editors do not take them for this repository's own.
                flat = "--".join(path.relative_to(scratch.root).parts).lstrip(".")
                files[f"{name}/{flat}.txt"] = path.read_text()
    return files


def reports(folder):
    """The stored report, and a short one in which a check fails."""
    (release,) = json.loads((STORED / "state" / CATALOG / "ledger.json").read_text())["releases"]
    documents = STORED / "state" / CATALOG / "documents"
    recipe = released("cibake.build.recipe:Recipe").model_validate_json(
        (documents / f"{release['recipe']}.json").read_text()
    )
    passed = json.loads((documents / f"{release['verification']['report']}.json").read_text())
    finding = {"problem": "<a>.dll will not load", "details": [["via", "b.dll -> a.dll"]], "fix": "pin `ninja`"}
    findings = [finding | {"file": "a.dll", "packages": ["ninja 1.13.2"]}, finding | {"severity": "warning"}]
    first, second, third, *_ = passed["results"]
    results = [first, second | {"status": "failed", "findings": findings}, third | {"status": "not run"}]
    files = {}
    for name, report in {"passed": passed, "failed": passed | {"results": results, "inventory": None}}.items():
        verdict = {"passed": name == "passed", "objections": [] if name == "passed" else ["a check did not run"]}
        outcome = released("cibake.reports.outcome:Outcome").model_validate_json(json.dumps(report | verdict))
        annotations = released("cibake.reports:annotations").render(outcome, lambda finding: "images/x.yaml:3")
        files |= {
            f"{name}.json": outcome.model_dump(mode="json"),
            f"{name}.txt": released("cibake.gate:text").render(outcome),
            f"{name}.xml": released("cibake.gate:junit").render(outcome),
            f"{name}.md": released("cibake.reports:markdown").render(outcome),
            f"{name}.html": released("cibake.reports:page").render(outcome, recipe),
            f"{name}.annotations": "\n".join(annotations),
        }
    return files


def commands(folder):
    """On the stored catalog, with an older release added for gc to find."""
    scratch = project_in(folder)
    shutil.copytree(STORED / "images", scratch.root / "images", dirs_exist_ok=True)
    path = shutil.copytree(STORED / "state", scratch.root / ".cibake") / CATALOG / "ledger.json"
    ledger = json.loads(path.read_text())
    artifact = {"id": "/srv/images/.cibake/prefixes/000000000000", "fingerprint": "0"}
    older = {"tag": "2020.01.01-1", "built": "2020-01-01T00:00:00Z", "artifact": artifact, "verification": None}
    ledger["releases"].insert(0, ledger["releases"][0] | older)
    path.write_text(json.dumps(ledger))
    newer = (STORED / "images/windows-gpu.lock").read_text().replace("1.13.2", "1.14.0").replace("3.31.10", "3.30.1")
    scratch.write("newer.lock", newer)
    return {
        "show.json": scratch.json("show", "windows-gpu@stable"),
        "list.json": scratch.json("list", "windows-gpu"),
        "diff.json": scratch.json("diff", "windows-gpu@stable", "newer.lock"),
        "sbom.json": json.loads(scratch.run("sbom", "windows-gpu@stable").stdout),
        "workarounds.json": scratch.json("workarounds", "workflow.yml", "--image", "windows-gpu@stable"),
        "gc.json": scratch.json("gc", "windows-gpu", "--target", "wine", "--keep-builds", "1", "--keep-days", "0"),
        "schema-spec.json": json.loads(scratch.run("schema", "spec").stdout),
        "schema-report.json": json.loads(scratch.run("schema", "report").stdout),
    }


def audit(folder):
    scratch = project_in(folder)
    dll(scratch.root / "windows/a.dll", ["have"])
    exe(scratch.root / "windows/app.exe", {"a.dll": ["have", "lack", 900], "absent.dll": ["f"]})
    absent = shared_object(folder / "libabsent.so", ["f"], flags=["-nostdlib"])
    shared_object(scratch.root / "linux/libapp.so", uses=["f"], links=[absent], flags=["-nostdlib"])
    return {
        "windows.json": scratch.json("audit", "windows", code=1),
        "linux.json": scratch.json("audit", "linux", "--root", "linux", code=1),
    }


CASES = {
    **{f"build-{name}": partial(shipped_build, name) for name in SHIPPED},
    "ami-linux": partial(ami_build, "linux-ami"),
    "ami-windows": partial(ami_build, "windows-ami"),
    "ami-windows-winrm": partial(ami_build, "windows-ami", windows_transport="winrm"),
    **{case.__name__: case for case in (locks, starter, reports, commands, audit)},
}


def record(case, folder):
    """The text of each of a case's files, by path."""
    files = {}
    for name, content in CASES[case](folder).items():
        text = content if isinstance(content, str) else as_json(content)
        text = text.replace(str(folder), "FOLDER").replace(str(HERE), "GOLDEN")
        files[name] = masked(text, MASKS).removesuffix("\n") + "\n"
    return files


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            files = record(case, Path(folder))
        shutil.rmtree(EXPECTED / case, ignore_errors=True)
        for name, text in files.items():
            (EXPECTED / case / name).parent.mkdir(parents=True, exist_ok=True)
            (EXPECTED / case / name).write_text(text, encoding="utf-8")
