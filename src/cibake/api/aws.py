"""Prepares an AWS account."""

from cibake.platforms.targets import PRODUCTION
from cibake.project import Project
from cibake.targets.base import AccountTemplate
from cibake.targets.registry import open_target


def aws_template(
    *,
    github: str | None = None,
    gitlab: str | None = None,
    branch: str | None = None,
    oidc: bool = True,
    project: Project | None = None,
) -> AccountTemplate:
    """CloudFormation for the bucket, keys and roles that the [aws] table needs. It calls nothing in AWS.

    The roles trust the jobs of `github` (OWNER/REPOSITORY) or `gitlab` ([HOST/]GROUP/PROJECT), and only those of
    `branch` may release. All three default to what the git remote `origin` says. Without `oidc`, the roles trust the
    account's own principals.
    """
    target = open_target(project or Project.open(), PRODUCTION)
    return target.account_template(github=github, gitlab=gitlab, branch=branch, oidc=oidc)
