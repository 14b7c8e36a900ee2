"""Each kind of site that `cibake init` writes a pipeline for, and as much of GitLab as the tests need to read one."""

import re

from ruamel.yaml import YAML

from cibake.settings import Registry

_SHARED = Registry(repository="registry.example.com/ci", catalog=True)
SITES = {
    "one machine": {"aws": False},
    "one machine and a registry": {"aws": False, "registry": Registry(repository="docker.io/acme")},
    "registry": {"aws": False, "registry": _SHARED},
    "ghcr": {"aws": False, "registry": Registry(repository="ghcr.io/acme", catalog=True)},
    "aws": {"aws": "us-east-1"},
    "aws and a registry": {"aws": "us-east-1", "registry": _SHARED},
}


def merged(under, over):
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: merged(under.get(key), value) for key, value in over.items()}


def read_gitlab(root, local, inputs=None):
    """A file with its inputs put in, over those that it includes. Raises for an input that is undeclared or missing."""
    *header, body = YAML(typ="safe").load_all((root / local).read_text())
    declared = header[0]["spec"]["inputs"] if header else {}
    assert set(inputs or {}) <= set(declared)
    given = {name: (inputs or {})[name] if name in (inputs or {}) else row["default"] for name, row in declared.items()}

    def fill(value):
        if isinstance(value, dict):
            return {fill(key): fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item) for item in value]
        return re.sub(r"\$\[\[ inputs\.(\S+) \]\]", lambda m: given[m[1]], value) if isinstance(value, str) else value

    body = fill(body)
    return merged(included(root, body.pop("include", [])), body)


def included(root, entries):
    config = {}
    for entry in entries:
        config = merged(config, read_gitlab(root, entry.get("local") or entry["artifact"], entry.get("inputs")))
    return config


def gitlab_jobs(config):
    """In the order of the file, each over what it extends."""
    jobs = {}
    for name, job in config.items():
        if name != "workflow" and not name.startswith("."):
            parents, whole = job.get("extends", []), {}
            for parent in [parents] if isinstance(parents, str) else parents:
                whole = merged(whole, config[parent])
            jobs[name] = merged(whole, job)
    return jobs
