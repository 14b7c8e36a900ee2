"""The CloudFormation template."""

from typing import NamedTuple

from cibake.base.errors import InputError
from cibake.build.render import render
from cibake.settings import REVIEW_VARIABLE, Aws
from cibake.targets.ami.stack import names
from cibake.targets.ami.stack.policy import keys_of, parse, policy_text
from cibake.targets.ami.stack.trust import Trust
from cibake.targets.base import AccountTemplate

_LONGEST_ROLE = 64


class _Role(NamedTuple):
    aws: Aws
    name: str
    policy: str


class _Consumer(NamedTuple):
    """One of `share_with`, as a condition of a key's policy."""

    kind: str
    operator: str
    key: str
    value: str


def _consumer(principal: str) -> _Consumer:
    match principal.split("/"):
        case [_, organization, unit]:
            return _Consumer("Units", "ForAnyValue:StringLike", "aws:PrincipalOrgPaths", f"{organization}/*/{unit}/*")
        case [_, organization]:
            return _Consumer("Organizations", "StringEquals", "aws:PrincipalOrgID", organization)
    return _Consumer("Accounts", "StringEquals", "aws:PrincipalAccount", principal)


def stack_template(aws: Aws, trust: Trust) -> AccountTemplate:
    if aws.role != "release":
        raise InputError("the review catalog has no stack of its own", fix=f"unset {REVIEW_VARIABLE}")
    roles = [_Role(each, names.role(aws, each.role), policy_text(aws, each.role)) for each in (aws, aws.for_review())]
    if (excess := len(roles[0].name) - _LONGEST_ROLE) > 0:
        problem = f"IAM takes no name as long as {roles[0].name}"
        raise InputError(problem, where="cibake.toml", fix=f"shorten `prefix` by {excess} characters")
    own_keys = [key for key in keys_of(aws) if key.makeable]
    everywhere = aws.share_with or aws.fast_launch
    regions = [
        region
        for region in aws.all_regions
        if everywhere or region == aws.region or any(key.region == region for key in own_keys)
    ]
    text = render(
        "aws/stack.yml.j2",
        aws=aws,
        trust=trust,
        roles=roles,
        regions=regions,
        own_keys=own_keys,
        consumers=[_consumer(each) for each in aws.share_with],
        stack_name=names.stack(aws),
        share_name=names.share(aws),
        template_name=names.launch_template(aws),
        group_name=names.FAST_LAUNCH_GROUP,
    )
    return AccountTemplate(text, parse(text), names.stack(aws), regions)
