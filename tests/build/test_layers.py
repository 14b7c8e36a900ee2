"""Real container builds, and the layers that they give."""

import json
import os
import re
import secrets
import tarfile

import pytest
from support.guests import run_in
from support.images import layers_of
from support.registry import registry

from cibake.host.podman import Podman

pytestmark = pytest.mark.slow
# What an engine mounts or makes in each container is left out.
LISTING = """
cd / && find bin boot etc home opt srv usr/bin usr/local usr/share/doc var/cache var/log var/tmp \
  ! -name hosts ! -name hostname ! -name resolv.conf ! -name mtab ! -path 'var/log/apt/*' ! -name '*.log' \
  ! -name aux-cache ! -name .bash_logout \
  '(' -type d -printf '%p %m %U %G\\n' -o -printf '%p %y %m %U %G %n %s %l\\n' ')' | LC_ALL=C sort
"""
CHANGES = """
rm -r /usr/share/doc/bash /usr/bin/factor /srv/lai?/gone
rm -r /usr/share/doc/dash && mkdir /usr/share/doc/dash && touch /usr/share/doc/dash/new
rm -r /usr/share/doc/grep && echo file > /usr/share/doc/grep
rm /usr/bin/tsort && mkdir /usr/bin/tsort
mv /usr/share/doc/sed /srv/moved
chown 77:88 /usr/bin/shuf && chmod 4711 /usr/bin/shuf && chmod 700 /boot
ln /usr/bin/tac /srv/hard && ln -s nowhere /srv/dangling && mkfifo /srv/pipe
mkdir -p "/srv/$(printf 'not\\377utf8')/empty"
cp /usr/bin/true /srv/able && setcap cap_net_bind_service=ep /srv/able
touch -d @1500000000 /srv/old && touch /srv/young
"""


def archive(scratch, name):
    with tarfile.open(path := scratch.root / f"{name}.tar", "w") as packed:
        for file in ("kept", "gone"):
            packed.add(scratch.write(file, name), file)
    return {"name": name, "url": path.as_uri()}


def test_the_image_holds_just_what_the_builder_held(scratch):
    early = f": {secrets.token_hex(8)}; mkdir /opt/real; ln -s real /opt/link; mkdir -m 2750 /opt/closed"
    spec = {
        "os": "debian-12",
        "packages": {"apt": ["libcap2-bin"]},
        "downloads": [
            archive(scratch, "laid") | {"to": "/srv/laid"},
            archive(scratch, "linked") | {"to": "/opt/link/a"},
            archive(scratch, "closed") | {"to": "/opt/closed/a"},
        ],
        "run": [
            {"name": "early", "stage": "early", "command": f"{early}; test ! -e /srv/laid"},
            {"name": "changes", "command": CHANGES},
            {"name": "list", "command": f"({LISTING}) > /listing"},
        ],
    }
    scratch.write("images/x.yaml", json.dumps(spec))
    scratch.run("lock", "x")
    release = scratch.json("build", "x") | {"user": "0"}
    then, now, *others = run_in(
        scratch,
        release,
        "cat /listing",
        LISTING,
        "cat /srv/laid/* /opt/real/a/kept; stat -c ' %a' /opt/closed",
        "/sbin/getcap /srv/able; stat -c %Y /srv/old; test /srv/young -nt /usr/bin/ls",
    )
    assert "usr/share/doc/grep f 644" in then
    assert now.splitlines() == then.splitlines()
    assert others == ["laidlinked 2750", "/srv/able cap_net_bind_service=ep\n1500000000"]
    log = (scratch.root / release["log"]).read_text()
    assert '"unpacked": ["linked"]' in log and '"unpacked": ["laid"]' not in log


def test_a_small_change_moves_a_small_layer_and_a_clean_build_gives_the_same(scratch, tmp_path):
    def built(six, *options, **more):
        packages = {"apt": ["make", "dbus-system-bus-common"], "pip": [f"six=={six}", "numpy==2.2.6"]}
        spec = {"os": "debian-12", "tools": {"python": "3.11", "ninja": "1.13"}, "packages": packages}
        spec["cuda"] = {"version": "13.0.2", "components": ["cudart"]}
        scratch.write("images/x.yaml", json.dumps(spec | more))
        scratch.run("lock", "x")
        return scratch.json("build", "x", *options)

    old, new = (layers_of(scratch, built(six)) for six in ("1.16.0", "1.17.0"))
    # An engine keeps a layer only for as long as all those under it stay too.
    same = next(number for number, (one, other) in enumerate(zip(old, new, strict=True)) if one != other)
    assert 0 < sum(size for _, size in new[same:]) < 0.03 * sum(size for _, size in new)

    assert layers_of(scratch, scratch.json("build", "x")) == new  # with each stage reused
    # The playbook unpacks an environment that is given away, so the stage that lacks it must not be reused.
    assert run_in(scratch, built("1.17.0", writable=["/opt/python"]), "python -c 'import six; print(1)'") == ["1"]
    scratch.write("images/x.yaml", (scratch.root / "images/x.yaml").read_text().replace('"/opt/python"', ""))

    # As on another machine: a cache that holds only the downloads, in another place, with another zone and umask.
    (cache := tmp_path / "Other cache").mkdir()
    for name in ("store", "tools", "inspected"):
        (cache / name).symlink_to(scratch.project.cache / name)
    scratch.env |= {"CIBAKE_CACHE": str(cache), "TZ": "NZST-12", "SOURCE_DATE_EPOCH": "1"}
    previous = os.umask(0o077)
    try:
        clean = scratch.json("build", "x", "--fresh", "--offline")
    finally:
        os.umask(previous)
    assert layers_of(scratch, clean) == new
    # The package added this account, and shadow holds the day on which it did.
    assert run_in(scratch, clean | {"user": "0"}, "grep messagebus /etc/shadow") == ["messagebus:!:3652::::::"]


@pytest.mark.long
def test_a_stage_is_reused_over_a_change_that_it_cannot_read(scratch):
    def built(*options, ninja="1.13", six="1.17.0", apt=("make",), **more):
        spec = {"os": "debian-12", "tools": {"python": "3.11", "ninja": ninja}, "jobs": ["github-container"]}
        scratch.write("images/x.yaml", json.dumps(spec | {"packages": {"apt": apt, "pip": [f"six=={six}"]}} | more))
        scratch.run("lock", "x")
        done = scratch.run("build", "x", "--json", *options)
        return json.loads(done.stdout), re.findall(r"(\w+): unchanged, so reused", done.stderr)

    own = {"env": {"MARK": secrets.token_hex(8)}}
    built("--fresh", ninja="1.11", six="1.16.0", **own)
    assert built(six="1.16.0", **own)[1] == ["system", "python", "finish"]
    assert "finish" in built(**own)[1]
    release, reused = built(apt=["make", "patch"], **own)
    assert "python" in reused and "finish" not in reused
    assert layers_of(scratch, release) == layers_of(scratch, built("--fresh", apt=["make", "patch"], **own)[0])

    release, reused = built(ninja="1.11", **own)
    assert "finish" in reused and (scratch.root / release["log"]).is_file()
    listed = "import json; print(*[p['version'] for p in json.load(open(0))['packages'] if p['name'] in 'ninja six'])"
    (versions,) = run_in(scratch, release, f'python -c "{listed}" < $CIBAKE_MANIFEST')
    assert {version[:4] for version in versions.split()} == {"1.11", "1.17"}
    # A file may replace one of a tool's, so its stage runs in every build.
    placed = {"files": [{"to": "/opt/ninja/note", "content": "kept"}]} | own
    built(**placed)
    assert "finish" not in built(**placed)[1]


@pytest.mark.long
def test_images_with_other_packages_share_their_cuda(scratch):
    def built(name, **more):
        spec = {"os": "debian-12", "cuda": {"version": "13.0", "components": ["cudart"]}}
        scratch.write(f"images/{name}.yaml", json.dumps(spec | more))
        scratch.run("lock", name)
        return scratch.json("build", name, "--fresh")

    first, second = built("a"), built("b", packages={"apt": ["jq"]}, tools={"ninja": "1.13"})
    assert layers_of(scratch, scratch.json("build", "b")) == layers_of(scratch, second)
    shared = [a for a, b in zip(layers_of(scratch, first), layers_of(scratch, second), strict=False) if a == b]
    (cuda,) = run_in(scratch, first, "du -sb $CUDA_PATH/ | cut -f1")
    assert sum(size for _, size in shared[1:]) > 0.9 * int(cuda)


@pytest.mark.long
def test_an_old_pythons_bytecode_is_the_same_in_each_build(scratch):
    scratch.write("images/x.yaml", "os: debian-12\ntools: {python: '3.9'}\npackages: {pip: [click==8.1.7]}")
    scratch.run("lock", "x")
    first, second = (scratch.json("build", "x", "--fresh") for _ in range(2))
    assert layers_of(scratch, first) == layers_of(scratch, second)
    compiled = "cd /opt/python/lib/python3.9/site-packages; ls pip/__pycache__ click/__pycache__ | grep -c __init__"
    assert run_in(scratch, second, compiled) == ["2"]


@pytest.mark.long
def test_on_a_base_that_cibake_built_the_last_stage_is_the_same_in_either_container(scratch, tmp_path):
    def built(name, spec, *options):
        scratch.write(f"images/{name}.yaml", json.dumps({"os": "debian-12"} | spec))
        scratch.run("lock", name)
        done = scratch.run("build", name, "--json", *options)
        return json.loads(done.stdout), "finish: made together with the system" in done.stderr

    with registry(tmp_path) as (address, trusting):
        scratch.env |= trusting
        podman, base = Podman(scratch.project), f"{address}/base:1"
        under = podman.image_id(built("under", {})[0]["artifact"])
        podman.run("push", "--tls-verify=false", "--compression-format=zstd", under, base)
        spec = {"base": {"image": base}, "packages": {"apt": ["make"]}}
        try:
            built("x", spec)
            spec["env"] = {"MARK": secrets.token_hex(8)}
            (apart, first_together), (clean, second_together) = built("x", spec), built("x", spec, "--fresh")
        finally:
            podman.run("rmi", "--force", "--no-prune", under)
    assert (first_together, second_together) == (False, True)
    assert layers_of(scratch, apart) == layers_of(scratch, clean)
