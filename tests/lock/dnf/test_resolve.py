"""Locks RPM packages with the real dnf."""

import json
import os
import shutil
import time

import pytest
from support.rpms import Rpm

from cibake.base.errors import InputError, ToolError
from cibake.downloads.fetch import fetch
from cibake.records.asked import asked, asked_for

pytestmark = pytest.mark.slow

TOOL_1, TOOL_2 = (Rpm(f"Tool 3:{n}.0-1", f"Requires: libtool = {n}.0-1; Recommends: manual") for n in (1, 2))
LIBRARY_1, LIBRARY_2 = (Rpm(f"libtool {n}.0-1") for n in (1, 2))
SHADOW, GLIBC, MANUAL = Rpm("shadow-utils 4.6-1"), Rpm("glibc 2.28-1.el8"), Rpm("manual 1-1", "Provides: docs")
KEY_FILE = "/etc/pki/rpm-gpg/KEY"


def added(section):
    return {payload.name: payload.version for payload in section.group("dnf")}


def repo_file(name, address, more=""):
    return f"[{name}]\n{address}\ngpgkey=file://{KEY_FILE}\n{more}\n"


def source(world, url, key="vendor", **more):
    return f"sources: {json.dumps({'own': {'kind': 'dnf', 'url': url, 'key': world.packager.key(key), **more}})}\n"


def test_a_lock_holds_what_is_required_and_keeps_it_until_it_is_upgraded(world):
    world.publish("AppStream", [TOOL_1, LIBRARY_1, MANUAL])
    first = world.lock("packages: {dnf: [Tool]}")
    assert [payload.name for payload in first.group("base")] == ["glibc", "system"]
    assert added(first) == {"Tool": "3:1.0-1", "libtool": "1.0-1"}
    tool = first.find("dnf", "Tool")
    assert (tool.source, tool.folder, tool.requires, tool.repository) == ("appstream", "Packages", ["libtool"], None)
    assert asked_for(first.model_copy(update={"asked": asked(world.spec)}))(tool)
    world.publish("AppStream", [TOOL_1, LIBRARY_1, TOOL_2, LIBRARY_2])
    assert world.lock("packages: {dnf: [Tool]}", previous=first) == first
    assert added(world.lock("packages: {dnf: [Tool]}", previous=first, upgrade=True))["libtool"] == "2.0-1"
    assert added(world.lock("packages: {dnf: [Tool=2*]}", previous=first))["libtool"] == "2.0-1"
    assert added(world.lock("packages: {dnf: [Tool=1.0]}"))["libtool"] == "1.0-1"


def test_a_lock_asks_the_repository_again_however_new_the_cached_lists_look(world):
    world.publish("AppStream", [TOOL_1, LIBRARY_1])
    world.lock("packages: {dnf: [Tool]}")
    ahead = time.time() + 3600  # as within one second of the last lock, or after the clock is set back
    lists = list(world.project.cache.glob("dnf/*/*/repodata/*"))
    for file in lists:
        os.utime(file, (ahead, ahead))
    world.publish("AppStream", [TOOL_2, LIBRARY_2])
    assert lists and added(world.lock("packages: {dnf: [Tool]}"))["Tool"] == "3:2.0-1"


def test_upgrading_one_package_moves_the_library_that_it_needs(world):
    world.publish("AppStream", [TOOL_1, LIBRARY_1, MANUAL])
    first = world.lock("packages: {dnf: [Tool, docs]}")
    world.publish("AppStream", [TOOL_1, LIBRARY_1, TOOL_2, LIBRARY_2, MANUAL, Rpm("manual 2-1", "Provides: docs")])
    moved = world.lock("packages: {dnf: [Tool, docs]}", previous=first, upgrade=["Tool"])
    assert added(moved) == {"Tool": "3:2.0-1", "libtool": "2.0-1", "manual": "1-1"}


@pytest.mark.parametrize(
    ("text", "problem", "fix"),
    [
        ("packages: {dnf: [tool]}", "has no package tool", "write Tool.*list powertools or epel"),
        ("packages: {dnf: [Tool=7]}", "has no version 7 of Tool", "choose from 3:2.0-1 and 3:1.0-1"),
        ("packages: {dnf: [Tool=2.0]}", "Tool cannot be installed.*nothing provides libtool", "enable the repository"),
        ('packages: {dnf: ["@nothing"]}', "cannot install the group or module @nothing", "@development"),
        ("repositories: [crb]", "has no repository crb", "powertools"),
    ],
)
def test_a_wrong_entry_is_refused_at_its_line(world, text, problem, fix):
    world.publish("AppStream", [TOOL_1, TOOL_2, LIBRARY_1])
    with pytest.raises(InputError, match=f"(?s){problem}.*{fix}") as caught:
        world.lock(text)
    assert caught.value.where == "images/app.yaml:3"


@pytest.mark.parametrize("key", ["vendor", None])
def test_a_package_without_its_repositorys_signature_is_refused(world, key):
    world.publish("AppStream", [MANUAL], key=key)
    with pytest.raises(InputError, match=r"manual-1-1\.x86_64\.rpm from appstream has no good signature"):
        world.lock("packages: {dnf: [manual]}" + "\n" + source(world, f"{world.url}/8/extras/x86_64/os"))


def test_a_package_that_was_altered_after_signing_is_refused_though_the_metadata_agrees(world):
    signed = world.packager.build(altered := Rpm("altered 1-1", files={"/opt/file": "text"}))
    signed.write_bytes(signed.read_bytes()[:-9] + b"different")
    world.publish("AppStream", [altered])
    with pytest.raises(InputError, match="has no good signature"):
        world.lock("packages: {dnf: [altered]}")


def test_a_file_with_another_hash_is_refused_when_locking_and_when_building(world):
    world.publish("AppStream", [MANUAL])
    section = world.lock("packages: {dnf: [manual]}")
    shutil.rmtree(world.project.cache / "store")
    (served,) = world.served.glob("8/AppStream/**/*.rpm")
    served.write_bytes(served.read_bytes()[:-1] + b"!")
    for attempt in (
        lambda: fetch(world.project, world.spec, section.payloads),
        lambda: world.lock("packages: {dnf: [manual]}"),
    ):
        with pytest.raises(InputError, match=f"should have sha256 {section.find('dnf', 'manual').sha256}"):
            attempt()
    assert added(world.lock("packages: {dnf: [manual]}", trial=True)) == {"manual": "1-1"}


def test_a_mirror_needs_a_key_and_must_answer(world, monkeypatch):
    monkeypatch.setattr("cibake.downloads.dnf.signatures.PACKAGED_KEYS", world.root / "packaged")
    world.write("cibake.toml", f'[mirrors]\nalmalinux = "{world.url}"')
    with pytest.raises(InputError, match=r"(?s)no ASCII-armoured signing key.*distribution-gpg-keys"):
        world.lock("")
    world.write("packaged/alma/RPM-GPG-KEY-AlmaLinux-8", world.packager.key())
    assert world.lock("").payloads
    with pytest.raises(ToolError, match="dnf cannot read the repository powertools"):
        world.lock("repositories: [powertools]")


def test_a_source_has_its_own_key_and_login_and_the_lock_holds_neither(world, monkeypatch):
    world.publish("AppStream", [LIBRARY_2])
    world.publish("private/8/x86_64", [LIBRARY_1], key="vendor")
    monkeypatch.setenv("WHO", "me")
    monkeypatch.setenv("TOKEN", "secret")
    own = source(world, f"{world.url}/private/$releasever/$basearch", username_env="WHO", password_env="TOKEN")
    section = world.lock(own + "packages: {dnf: [{package: libtool, source: own}]}")
    assert added(section) == {"libtool": "1.0-1"}
    assert not any(word in section.model_dump_json() for word in ("secret", world.url))


def module(stream, artifact):
    data = {"name": "nodejs", "stream": stream, "version": 1, "context": "c0ffee42", "arch": "x86_64"}
    data |= {"summary": "x", "description": "x", "license": {"module": ["MIT"]}, "artifacts": {"rpms": [artifact]}}
    data |= {"profiles": {"common": {"rpms": ["nodejs"]}}, "dependencies": [{"requires": {"platform": ["el8"]}}]}
    return {"document": "modulemd", "version": 2, "data": data}


def test_a_modules_default_stream_hides_the_others_until_the_spec_names_one(world):
    defaults = {"module": "nodejs", "stream": "10", "profiles": {"10": ["common"], "20": ["common"]}}
    documents = [module(stream, f"nodejs-0:{stream}.1-1.x86_64") for stream in ("10", "20")]
    documents.append({"document": "modulemd-defaults", "version": 1, "data": defaults})
    modules = "".join(f"---\n{json.dumps(document)}\n...\n" for document in documents)
    world.publish("AppStream", [Rpm("nodejs 10.1-1"), Rpm("nodejs 20.1-1")], modules=modules)
    first = world.lock("packages: {dnf: [nodejs]}")
    assert added(first) == {"nodejs": "10.1-1"}
    assert added(world.lock('packages: {dnf: ["@nodejs:20"]}', previous=first)) == {"nodejs": "20.1-1"}
    with pytest.raises(InputError, match="list a stream that has it: @nodejs:10 and @nodejs:20"):
        world.lock("packages: {dnf: [nodejs=20*]}")
    enabled = "[nodejs]\nname=nodejs\nstream=20\nprofiles=\nstate=enabled\n"
    base = world.base([SHADOW], {"/etc/dnf/modules.d/nodejs.module": enabled})
    assert added(world.lock("packages: {dnf: [nodejs]}", base)) == {"nodejs": "20.1-1"}


def test_epel_is_found_through_the_distributions_own_package(world):
    listing = f"<metalink><url>{world.url}/epel/8/repodata/repomd.xml</url></metalink>"
    files = {"/etc/yum.repos.d/epel.repo": repo_file("epel", f"baseurl={world.url}/epel/$releasever")}
    world.publish("extras", [Rpm("epel-release 8-1", files=files | {KEY_FILE: world.packager.key("vendor")})])
    world.publish("epel/8", [MANUAL], key="vendor")
    for text in ("repositories: [epel]\npackages: {dnf: [manual]}", "packages: {dnf: [epel-release, manual]}"):
        section = world.lock(text)
        assert added(section) == {"epel-release": "8-1", "manual": "1-1"}
    (world.served / "metalink").write_text(listing)
    shutil.rmtree(world.project.cache / "store")
    manual = section.find("dnf", "manual").model_copy(update={"repository": f"metalink={world.url}/metalink"})
    assert fetch(world.project, world.spec, [manual])


def test_a_base_gives_its_packages_repositories_variables_and_keys(world):
    """As Amazon Linux has them: a dated release, a mirror list for each region, and files outside the repository."""
    world.write("cibake.toml", "")
    world.publish("guids/abc", [TOOL_1, LIBRARY_1, SHADOW], beside="blobstore")
    (listing := world.served / "west/2023.6.1/mirror.list").parent.mkdir(parents=True)
    listing.write_text(f"{world.url}/guids/abc/\n")
    address = f"mirrorlist={world.url}/$awsregion/$releasever/mirror.list"
    text = repo_file("amazonlinux", address) + repo_file("off", f"baseurl={world.url}/gone", "enabled=0")
    text += repo_file("optional", f"baseurl={world.url}/gone", "skip_if_unavailable=True")
    files = {"/etc/yum.repos.d/a.repo": text, "/etc/dnf/vars/awsregion": "west\n", KEY_FILE: world.packager.key()}
    release = Rpm("system-release 2023.6-1", "Provides: system-release(releasever) = 2023.6.1")
    section = world.lock("packages: {dnf: [Tool]}", world.base([release, LIBRARY_1], files), system="amazonlinux-2023")
    assert section.base_packages == {"libtool": "1.0-1", "system-release": "2023.6-1"}
    assert added(section) == {"Tool": "3:1.0-1", "shadow-utils": "4.6-1"}
    assert section.find("dnf", "Tool").repository == f"mirrorlist={world.url}/west/2023.6.1/mirror.list"


def test_only_a_cut_down_package_or_an_obsolete_one_leaves_the_base(world):
    minimal, old = Rpm("curl-minimal 8-1", "Provides: curl; Conflicts: curl"), Rpm("old 1-1")
    world.publish(
        "AppStream", [Rpm("curl 8-1"), Rpm("new 1-1", "Obsoletes: old"), Rpm("rival 1-1", "Conflicts: glibc")]
    )
    base = world.base([minimal, old, GLIBC, SHADOW], {})
    section = world.lock("packages: {dnf: [curl, new]}", base)
    assert (section.find("dnf", "curl").replaces, [*section.base_packages]) == (
        ["curl-minimal"],
        ["glibc", "shadow-utils"],
    )
    for text, problem in (("[rival]", "rival cannot be installed"), ("[curl, rival]", "without removing glibc")):
        with pytest.raises(InputError, match=problem):
            world.lock(f"packages: {{dnf: {text}}}", base)


def test_the_driver_gets_the_headers_of_the_bases_newest_kernel(world):
    tools = Rpm("tools 1-1", "Provides: dkms elfutils-libelf-devel gcc kmod make")
    base = world.base([SHADOW, Rpm("kernel-core 4.18.0-99.el8"), Rpm("kernel-core 4.18.0-553.el8")], {})
    world.publish("AppStream", [tools, *(Rpm(f"kernel-devel 4.18.0-{release}.el8") for release in (99, 553, 600))])
    assert added(world.lock("driver: 580.95.05", base)) == {"kernel-devel": "4.18.0-553.el8", "tools": "1-1"}
    world.publish("AppStream", [tools, Rpm("kernel-devel 4.18.0-600.el8")])
    with pytest.raises(InputError, match=r"(?s)no longer has the kernel-devel.*--upgrade base"):
        world.lock("driver: 580.95.05", base)


def test_another_architectures_packages_are_locked_from_here(world):
    arm = [Rpm("shadow-utils 4.6-1", arch="aarch64"), Rpm("manual 1-1", arch="aarch64"), Rpm("manual 2-1")]
    for name in ("BaseOS", "AppStream", "extras"):
        world.publish(f"8/{name}/aarch64/os", arm if name == "BaseOS" else [])
    section = world.lock("arch: aarch64\npackages: {dnf: [manual]}", world.base([Rpm("setup 1-1", arch="noarch")], {}))
    assert [each.file for each in section.payloads] == ["manual-1-1.aarch64.rpm", "shadow-utils-4.6-1.aarch64.rpm"]
