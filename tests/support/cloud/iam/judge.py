"""Asks the evaluator about every call that cibake and Packer make."""

import json
import tomllib
from contextlib import suppress
from functools import cache

from pydantic import ValidationError

from cibake.settings import Aws
from cibake.targets.ami.stack import names
from cibake.targets.ami.stack.policy import statements
from support.cloud.gateway import denial, failure
from support.cloud.iam import evaluator
from support.cloud.iam.requests import asks_of
from support.cloud.strict import ACCOUNT

# A key's default policy, which leaves the decision to the account's roles.
_ROOT = {"Effect": "Allow", "Principal": {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}, "Action": "kms:*", "Resource": "*"}
_KEY_POLICY = {"Version": "2012-10-17", "Statement": [_ROOT]}


@cache
def _policy(settings, role):
    aws = Aws.model_validate_json(settings)
    return f"arn:aws:iam::{ACCOUNT}:role/{names.role(aws, role)}", list(statements(aws, role, ACCOUNT).values())


def may(aws, role, action, resource, context):
    arn, policy = _policy(aws.model_dump_json(), role)
    resource = arn if resource == "SELF" else resource
    of_key = _KEY_POLICY if action.startswith("kms:") else None
    return evaluator.allows(arn, action, resource, context, owner=ACCOUNT, statements=policy, resource_policy=of_key)


class Judge:
    """By default calls go through, and `refusals` says at the end which of them the release role could not make."""

    def __init__(self, gateway, services):
        self.role = None  # once set, what that role may not do is denied at once
        self.denied = []  # by that role
        self.judged = []  # every Ask
        self._gateway, self._services = gateway, services
        self._settings = []  # of each project of the test, the newest first
        self._waiting = {}
        gateway.always.insert(0, self._hear)

    def meet(self, toml):
        with suppress(ValidationError, tomllib.TOMLDecodeError):  # some tests are of wrong settings
            self._settings.insert(0, Aws.model_validate(tomllib.loads(toml)["aws"]))

    def _hear(self, call):
        with self._gateway.lock:
            asks = asks_of(call, self._services)
        self.judged += asks
        if self.role is None:
            self._waiting |= {json.dumps(ask): ask for ask in asks}
        elif refused := [ask for ask in asks if not may(self._settings[0], self.role, *ask)]:
            self.denied += refused
            return failure(call, *denial(call.service), f"the {self.role} role may not {refused[0].action}")
        return None

    def refusals(self):
        return [ask for ask in self._waiting.values() if not any(may(aws, "release", *ask) for aws in self._settings)]
