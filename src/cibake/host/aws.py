"""boto3 clients for the `[aws]` table, and AWS's failures as errors that say what to do."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.base.retry import attempts, backoff, in_parallel
from cibake.settings import Aws

Result = TypeVar("Result")
_log = logging.getLogger(__name__)

_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
_THROTTLED = {"RequestLimitExceeded", "SlowDown", "Throttling", "ThrottlingException", "TooManyUpdates"}
_BAD_KEYS = {
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_IAM_ACTIONS = {"ListObjectsV2": "ListBucket", "HeadBucket": "ListBucket", "HeadObject": "GetObject"}
ALLOW = "allow it; `cibake aws template` prints the policy that cibake needs, and docs/aws.md says which role does what"
_LAUNCH_ADVICE = {
    "VcpuLimitExceeded": "wait for other instances to end, or raise the quota that `cibake doctor --aws` names",
    "InsufficientInstanceCapacity": "try again later, or choose another instance type or `subnet` under [aws]",
    "InsufficientFreeAddressesInSubnet": "choose another `subnet` under [aws]",
    "PendingVerification": "wait for AWS's mail that says the account may use this region",
    "OptInRequired": "subscribe to the base in AWS Marketplace, or finish the account's sign-up",
    "Unsupported": "name a `subnet` in a zone that offers the instance type; `cibake doctor --aws` lists them",
    "UnauthorizedOperation": ALLOW,
}
_FREE_PLAN = "not eligible for Free Tier"  # its code, InvalidParameterCombination, has many other causes
_LEAVE_FREE_PLAN = "move the account from AWS's free plan to the paid plan: the free one launches only small types"
SIGN_IN = "sign in (`aws sso login`, or the pipeline's role), set AWS_PROFILE, or name a `profile` under [aws]"


class Session:
    """boto3 is imported with the first client, so that commands which never reach AWS do not pay for it."""

    def __init__(self, settings: Aws) -> None:
        self.settings = settings
        self._clients: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()  # clients may be shared between threads, but not made by two at once

    @cached_property
    def boto(self) -> Any:
        import boto3

        with aws_errors():
            return boto3.Session(profile_name=self.settings.profile, region_name=self.settings.region)

    def client(self, service: str, region: str | None = None) -> Any:
        """A client in that region, or in the one where images are built."""
        key = service, region or self.settings.region
        with self._lock, aws_errors():
            if key not in self._clients:
                self._clients[key] = self._connect(*key)
            return self._clients[key]

    def _connect(self, service: str, region: str) -> Any:
        from botocore.config import Config

        signing = {"signature_version": "s3v4"} if service == "s3" else {}
        config = Config(retries=self._retries(), connect_timeout=10, user_agent_extra="cibake", **signing)
        try:
            client = self.boto.client(service, region_name=region, config=config)
        except ValueError as error:
            raise InputError(str(error), fix="correct that AWS_ variable, or that line of your AWS profile") from None
        client.meta.events.register("after-call", _note_origin(service, region))
        # Once for each attempt. The event's name ends with the operation's; its parameters may be secret.
        client.meta.events.register(
            "before-send", lambda event_name, **_: _log.debug("%s:%s in %s", service, event_name.split(".")[-1], region)
        )
        return client

    def _retries(self) -> dict[str, Any]:
        """More patience than botocore's default, unless the user's own settings choose."""
        profile = self.boto._session.get_scoped_config()
        retries: dict[str, Any] = {}
        if "AWS_RETRY_MODE" not in os.environ and "retry_mode" not in profile:
            retries["mode"] = "standard"
        if "AWS_MAX_ATTEMPTS" not in os.environ and "max_attempts" not in profile:
            retries["total_max_attempts"] = 7
        return retries

    def every(self, service: str, region: str | None, operation: str, key: str, **request: Any) -> list[Any]:
        """The items under `key`, from every page of a listing."""
        with aws_errors():
            pages = self.client(service, region).get_paginator(operation).paginate(**request)
            return [item for page in pages for item in page.get(key, [])]


def _note_origin(service: str, region: str) -> Callable[..., None]:
    """botocore's errors name neither the service nor the region."""

    def note(parsed: dict[str, Any], **_: Any) -> None:
        if "Error" in parsed:
            parsed["Origin"] = service, region

    return note


def in_each(regions: Iterable[str], work: Callable[[str], Result]) -> dict[str, Result]:
    """Do the work in all regions at once. One that fails does not stop the others; its error is raised at the end."""

    def outcome(region: str) -> Any:
        try:
            with aws_errors():
                return work(region)
        except Exception as error:
            return error

    names = list(dict.fromkeys(regions))
    outcomes = in_parallel(outcome, names, workers=len(names))
    if failures := [each for each in outcomes if isinstance(each, Exception)]:
        raise failures[0]
    return dict(zip(names, outcomes, strict=True))


def polls(seconds: float, *, longest: float = 2) -> Iterator[None]:
    return attempts("AWS is not ready yet", backoff(0.1, longest, factor=1.5), seconds=seconds)


def error_code(error: BaseException) -> str:
    """AWS's code for a failure, also once `aws_errors` has translated it. Empty for any other error."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return str(response.get("Error", {}).get("Code", "")) if isinstance(response, dict) else ""


def is_denial(error: BaseException) -> bool:
    return error_code(error) in {*_DENIED, "403"}


def launch_advice(said: str) -> str | None:
    """What to do about one of EC2's errors as Packer gives it, with its code before a colon."""
    if _FREE_PLAN in said:
        return _LEAVE_FREE_PLAN
    return next((_LAUNCH_ADVICE[word] for word in re.findall(r"(\w+):", said) if word in _LAUNCH_ADVICE), None)


def bars_launching(error: CibakeError) -> bool:
    """Whether EC2 refused a launch for the state of the account itself."""
    return error_code(error) in ("OptInRequired", "PendingVerification") or _FREE_PLAN in error.problem


@contextmanager
def aws_errors(*ignored: str) -> Iterator[None]:
    """Turn botocore's errors into cibake's. A failure with one of the `ignored` codes just ends the block."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.parsers import ResponseParserError

    try:
        yield
    except ClientError as error:
        if error_code(error) not in ignored:
            raise _refusal(error) from error
    except BotoCoreError as error:
        raise _failure(error) from error
    except ResponseParserError as error:
        raise ToolError(
            "AWS's answer cannot be read", fix="check any proxy and AWS_ENDPOINT_URL, or try again"
        ) from error


def _refusal(error: Any) -> CibakeError:
    code, said = error_code(error), error.response.get("Error", {}).get("Message") or "no reason given"
    said = said.partition(" Encoded authorization failure message")[0]
    service, region = error.response.get("Origin", ("", ""))
    action = _IAM_ACTIONS.get(error.operation_name, error.operation_name)
    call = f"{service}:{action} in {region}" if service else action
    if is_denial(error):
        return ToolError(f"AWS denied {call}: {said}", fix=ALLOW)
    if code in _BAD_KEYS:
        return ToolError(f"AWS did not accept the credentials for {call}: {said}", fix=SIGN_IN)
    if code in _THROTTLED:
        fix = "run the command again, or raise AWS_MAX_ATTEMPTS"
        return ToolError(f"AWS kept throttling {call} ({code})", fix=fix)
    if code == "NoSuchBucket":
        bucket = error.response["Error"].get("BucketName", "named under [aws]")
        return InputError(f"there is no bucket {bucket}", where="cibake.toml", fix="create it, or correct `bucket`")
    fix = launch_advice(f"{code}: {said}") or "fix that, then run the command again"
    return ToolError(f"{call} failed: {said} ({code})", fix=fix)


def _failure(error: Exception) -> CibakeError:
    from botocore import exceptions as boto

    if isinstance(error, boto.NoCredentialsError):
        return ToolError("found no AWS credentials", fix=SIGN_IN)
    if isinstance(error, boto.ProfileNotFound):
        return InputError(
            str(error), fix="correct `profile` under [aws] or AWS_PROFILE; see: aws configure list-profiles"
        )
    if isinstance(error, boto.ConnectionError | boto.HTTPClientError):
        return ToolError(f"cannot reach AWS: {error}", fix="check the network, the regions and AWS_ENDPOINT_URL")
    if isinstance(error, boto.ParamValidationError):
        return InputError(" ".join(str(error).split()), where="cibake.toml", fix="correct that value under [aws]")
    signing_in = boto.PartialCredentialsError | boto.CredentialRetrievalError | boto.TokenRetrievalError | boto.SSOError
    return ToolError(str(error), fix=SIGN_IN if isinstance(error, signing_in) else "check your AWS settings")
