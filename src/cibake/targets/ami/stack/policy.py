"""The roles' IAM policy. The stack, `doctor --aws` and the tests all take it from templates/aws/policy.yml.j2."""

import re
from typing import Any, NamedTuple

from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor

from cibake.base.errors import InputError
from cibake.build.render import render
from cibake.settings import Aws
from cibake.targets.ami.stack import names

_KEY = re.compile(r"(?:(arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}):(?:key/)?)?(?:(alias/[\w/-]+)|([\w-]+))", re.ASCII)


class Key(NamedTuple):
    region: str
    arn: str  # with a wildcard, where only its alias is known
    alias: str | None
    makeable: bool  # whether it is an alias that this account can give to a new key

    @property
    def kind(self) -> str:
        return "alias" if self.alias else "id"

    @property
    def label(self) -> str:
        return self.region.title().replace("-", "")


def keys_of(aws: Aws) -> list[Key]:
    found = []
    for region, key in aws.kms_keys.items():
        if not (parts := _KEY.fullmatch(key)):
            fix = "write it as in alias/runners, or give the key's id or ARN"
            raise InputError(f"`kms_keys` has {key!r}, which names no key", where="cibake.toml", fix=fix)
        owner = parts[1] or f"arn:${{AWS::Partition}}:kms:{region}:${{AWS::AccountId}}"
        makeable = region in aws.all_regions and bool(re.match("alias/(?!aws/)", key))
        found.append(Key(region, f"{owner}:key/{parts[3] or '*'}", parts[2], makeable))
    return found


def policy_text(aws: Aws, role: str) -> str:
    """A YAML list of statements. `aws` is as cibake.toml has it."""
    for name in filter(None, [aws.subnet, aws.instance_profile, *aws.security_groups]):
        if not re.fullmatch(r"[\w+=,.@-]+", name, re.ASCII):
            fix = "give ids for `subnet` and `security_groups`, and a name for `instance_profile`"
            raise InputError(f"{name!r} is neither an id nor a name", where="cibake.toml", fix=fix)
    return render(
        "aws/policy.yml.j2",
        aws=aws.for_review() if role == "review" else aws,
        released=aws,
        keys=keys_of(aws),
        role_name=names.role(aws, role),
        share_name=names.share(aws),
    )


def statements(aws: Aws, role: str, account: str, partition: str = "aws") -> dict[str, dict[str, Any]]:
    """By their Sid, as IAM holds them once the stack is deployed with its default parameters."""
    text = policy_text(aws, role).replace('!Sub "', '"')
    known = {"AWS::AccountId": account, "AWS::Partition": partition, "InstanceRole": aws.instance_profile}
    return {each["Sid"]: each for each in parse(re.sub(r"\$\{(.*?)\}", lambda name: str(known[name[1]]), text))}


class _Functions(SafeConstructor):
    """CloudFormation's short forms, such as !Sub."""

    def function(self, name: str, node: Any) -> dict[str, Any]:
        read = {SequenceNode: self.construct_sequence, MappingNode: self.construct_mapping}.get(type(node))
        value = read(node, deep=True) if read else self.construct_scalar(node)
        key = name if name in ("Ref", "Condition") else f"Fn::{name}"
        return {key: value.split(".") if name == "GetAtt" else value}


_Functions.add_multi_constructor("!", _Functions.function)


def parse(text: str) -> Any:
    """CloudFormation's YAML, as its JSON."""
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Functions
    return reader.load(text)
