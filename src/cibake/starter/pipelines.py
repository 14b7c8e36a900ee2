"""Starter pipelines that verify, release, roll back and upgrade a project's images."""

import json
from collections.abc import Sequence

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cibake.base import resources
from cibake.base.errors import InputError
from cibake.host import needs
from cibake.platforms.targets import TARGETS
from cibake.settings import Registry
from cibake.starter.specs import check_name

TASKS = ("review", "release", "check", "upgrade")
TRIAL_CHANNEL = "canary"

_GITLAB = ".gitlab/cibake"
# Each file of a pipeline, and its template.
_FILES = {
    "github": {
        ".github/workflows/images.yml": "github/images.yml.j2",
        **{
            f".github/workflows/images-{name}.yml": f"github/{name}.yml.j2" for name in ("check", "rollback", "upgrade")
        },
    },
    "gitlab": {
        ".gitlab-ci.yml": "gitlab/gitlab-ci.yml.j2",
        **{f"{_GITLAB}/{name}.yml": f"gitlab/{name}.yml.j2" for name in ("common", "select")},
        **{f"{_GITLAB}/{task}.yml": "gitlab/task.yml.j2" for task in TASKS},
        "ci/propose-upgrade.sh": "gitlab/propose-upgrade.sh.j2",
    },
}
KINDS = tuple(_FILES)

_ACTIONS = {
    "checkout": "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "upload": "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1",
    "download": "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "aws": "aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3",
}
_JOB_IMAGE = "python:3.11-bookworm"
_LOGIN_KEYS = {"docker.io": "https://index.docker.io/v1/"}

# GitHub's own expressions use Jinja's braces.
_TEMPLATES = Environment(
    loader=FileSystemLoader(resources.TEMPLATES / "pipelines"),
    variable_start_string="[[",
    variable_end_string="]]",
    block_start_string="[%",
    block_end_string="%]",
    comment_start_string="[#",
    comment_end_string="#]",
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def render_pipeline(
    kind: str, images: Sequence[str] = (), *, aws: bool | str, registry: Registry | None = None
) -> dict[str, str]:
    """The text of each of the pipeline's files, by its path in the project. `aws` may be the region.

    A pipeline finds its images when it runs, so `images` are only checked.
    """
    if kind not in _FILES:
        raise InputError(f"there is no pipeline for '{kind}'", fix=f"choose from {', '.join(KINDS)}")
    for name in images:
        check_name(name)
    host = registry.repository.partition("/")[0] if registry else None
    registry_catalog = bool(registry and registry.catalog and not aws)
    shared = bool(aws) or registry_catalog
    scripts = ["install-cibake.sh", "trial.sh", *(["registry-login.sh"] if registry else [])]
    files = _FILES[kind] | {f"ci/{name}": f"{name}.j2" for name in scripts}
    if kind == "github" and not shared:
        files[".github/actionlint.yaml"] = "github/actionlint.yaml.j2"
    values = {
        "aws": aws,
        "registry": host,
        "login_key": _LOGIN_KEYS.get(host or "", host),
        "ghcr": host == "ghcr.io",
        "registry_catalog": registry_catalog,
        "shared": shared,
        "review_variables": ["CIBAKE_AWS_REVIEW"] if aws else ["CIBAKE_NO_REGISTRY"] if registry else [],
        "packages": _system_packages(bool(aws)),
        "actions": _ACTIONS,
        "job_image": _JOB_IMAGE,
        "trial_channel": TRIAL_CHANNEL,
        "folder": _GITLAB,
        "input": "$[[ inputs.{} ]]".format,  # GitLab's own, in the same brackets as ours
    }
    return {
        path: _TEMPLATES.get_template(template).render(values, task=path.rpartition("/")[2].removesuffix(".yml"))
        for path, template in files.items()
    }


def child_pipeline(task: str, images: Sequence[str]) -> str:
    """GitLab has no matrix that a job can fill, so a job writes a pipeline. It may not be empty, and JSON is YAML."""
    included = [{"local": f"{_GITLAB}/{task}.yml", "inputs": {"image": name}} for name in images]
    idle = {"nothing": {"variables": {"GIT_STRATEGY": "none"}, "script": [f"echo There is no image to {task}"]}}
    document = {"workflow": {"rules": [{"when": "always"}]}} | ({"include": included} if images else idle)
    return json.dumps(document, indent=2) + "\n"


def _system_packages(aws: bool) -> dict[str, list[str]]:
    """For the jobs that release, and for those that also relock and rehearse."""
    offered = [name for name, target in TARGETS.items() if target.settings == ("aws" if aws else None)]
    # Pipelines build each family's default target, which is its first.
    targets = {family: name for name in reversed(offered) for family in TARGETS[name].families}.values()
    released = [name for name in targets if not TARGETS[name].rehearsal]
    build = ["lock-linux", "7z", *released, *(f"{name}-dnf" for name in released)]
    return {
        job: sorted({need.package for work in works for need in needs.table().get(work, [])})
        for job, works in {"build": build, "review": [*build, "lock-dnf", *targets]}.items()
    }
