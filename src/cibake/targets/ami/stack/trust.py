"""Whose jobs may assume the roles."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cibake.base.errors import InputError
from cibake.base.words import printable
from cibake.host.tools import capture, find

GITHUB = "token.actions.githubusercontent.com"
_ADDRESS = re.compile(r"(?:(\w+)://)?(?:[^/]*@)?([a-z0-9-]+(?:\.[a-z0-9-]+)+)(?::\d+(?=/))?[:/](.+)", re.I)
_PATH = r"[\w.-]+(/[\w.-]+)"
_CHOOSE = "give --github OWNER/REPOSITORY or --gitlab [HOST/]GROUP/PROJECT, or --no-oidc"


@dataclass(frozen=True)
class Trust:
    """Without an issuer, the roles trust the account's own principals."""

    issuer: str | None = None
    repository: str = ""
    branch: str = ""

    @property
    def whom(self) -> str:
        return f"{self.repository} at {self.issuer}, and release from {self.branch}" if self.issuer else "the account"

    def conditions(self, role: str) -> dict[str, dict[str, Any]]:
        """By IAM's operator, what the token's claims must be."""
        exact, release = {"aud": "sts.amazonaws.com"}, role == "release"
        if self.issuer == GITHUB:
            # Newer repositories have ids in their subject. It names no branch once a job has an environment, and
            # any branch's workflow can name an environment that nobody has restricted.
            forms = self.repository, self.repository.replace("/", "@*/") + "@*"
            subjects = [f"repo:{form}:environment:cibake-{role}" for form in forms]
            exact |= {"repository": self.repository} | ({"ref": f"refs/heads/{self.branch}"} if release else {})
        else:
            subjects = [f"project_path:{self.repository}:ref_type:branch:ref:{self.branch if release else '*'}"]
            if release and self.issuer == "gitlab.com":  # of any other GitLab, IAM reads only `aud` and `sub`
                exact["ref_protected"] = "true"
        return {"StringEquals": exact, "StringLike": {"sub": subjects}}


def choose_trust(root: Path, github: str | None, gitlab: str | None, branch: str | None, oidc: bool) -> Trust:
    """What is not given comes from the git remote `origin`."""
    if (github is not None) + (gitlab is not None) + (not oidc) > 1 or (branch is not None and not oidc):
        raise InputError("the roles can trust one repository, or the account", fix=_CHOOSE)
    if not oidc:
        return Trust()
    if github is None and gitlab is None:
        host, path = _split(_git(root, "remote", "get-url", "origin"))
        if not host or (host != "github.com" and "gitlab" not in host):
            raise InputError("found no git remote `origin` on GitHub or GitLab for the roles to trust", fix=_CHOOSE)
        github, gitlab = (path, None) if host == "github.com" else (None, f"{host}/{path}")
    if branch is None:
        branch = _git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/") or "main"
    if not re.fullmatch(r"[\w./+-]+", branch := branch.strip().removeprefix("refs/heads/"), re.ASCII):
        raise InputError(f"'{printable(branch)}' is not one branch", fix="give its name, as in --branch main")
    host, path = _split(github if github is not None else gitlab or "")
    if github is not None:
        if host not in (None, "github.com") or not re.fullmatch(_PATH, path, re.ASCII):
            raise InputError("--github names no repository of github.com", fix="write it as in --github acme/images")
        return Trust(GITHUB, path, branch)
    if not re.fullmatch(_PATH + "+", path, re.ASCII):
        fix = "write it as in --gitlab acme/images, or --gitlab gitlab.example.com/acme/images"
        raise InputError("--gitlab names no project", fix=fix)
    return Trust(host or "gitlab.com", path, branch)


def _split(address: str) -> tuple[str | None, str]:
    """The host, if it has one, and the path. A URL's credentials are dropped."""
    address = address.strip().strip("/").removesuffix(".git")
    found = _ADDRESS.fullmatch(address)
    # In `my.group/project`, the first part is a group.
    return (found[2].lower(), found[3]) if found and (found[1] or "/" in found[3]) else (None, address)


def _git(root: Path, *arguments: str) -> str:
    return capture([git, *arguments], cwd=root).stdout.strip() if (git := find("git")) else ""
