"""Stands in front of moto: records each call, and fails those that a test asks it to."""

import fnmatch
import io
import json
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from werkzeug.wrappers import Request, Response

PRODUCT_KEY = "AKIACIBAKETESTS00000"
ADMIN_KEY = "AKIAADMINTESTS000000"  # a test's own calls, which are neither recorded nor failed

_S3 = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "POST": "PutObject", "DELETE": "DeleteObject"}
_RAM = ("AssociateResourceShare", "GetResourceShareAssociations", "GetResourceShares")
_THROTTLED = {"ec2": ("RequestLimitExceeded", 503), "s3": ("SlowDown", 503), "ssm": ("ThrottlingException", 400)}
_JSON = ("ssm", "kms", "servicequotas", "ram")
_DENIED = {
    "ec2": ("UnauthorizedOperation", 403),
    **dict.fromkeys(_JSON, ("AccessDeniedException", 400)),
}


@dataclass(frozen=True)
class Call:
    action: str  # as IAM names it: "ec2:CopyImage"
    region: str
    params: dict = field(repr=False)  # flat, as sent; for S3, {"Path": "/BUCKET/KEY"}

    @property
    def service(self):
        return self.action.partition(":")[0]

    @property
    def dry(self):
        """Whether it only tries a permission."""
        return self.params.get("DryRun") == "true" or self.params.get("Path", "").endswith("/permission-check")

    @property
    def writes(self):
        return not self.dry and not self.action.partition(":")[2].startswith(("Get", "Describe", "List", "Simulate"))

    def matches(self, pattern, region=None, dry=False):
        return (dry or not self.dry) and fnmatch.fnmatchcase(self.action, pattern) and region in (None, self.region)


def denial(service):
    return _DENIED.get(service, ("AccessDenied", 403))


def failure(call, code, status=400, message="as the test asked"):
    if call.service in _JSON:
        return Response(json.dumps({"__type": code, "message": message}), status)
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    shapes = {"s3": error, "ec2": f"<Response><Errors>{error}</Errors></Response>"}
    return Response(shapes.get(call.service, f"<ErrorResponse>{error}</ErrorResponse>"), status)


class Gateway:
    def __init__(self, app):
        self._app = app
        self.lock = threading.RLock()  # moto is not safe for threads, and S3's conditions must be atomic
        self.expired = set()  # session tokens
        self.calls = []
        self.history = []  # the same, but no test clears it
        self.before = []  # functions of a Call. One that returns a response keeps the call from moto
        self.always = []  # the same, but part of the cloud, so that `heal` leaves them
        self.after = []  # the same, once moto has acted: its response replaces moto's

    def __call__(self, environ, start_response):
        request = Request(environ)
        body = request.get_data()
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        key, call = _identify(request, body)
        watched = key == PRODUCT_KEY
        if watched:
            self.calls.append(call)
            self.history.append(call)
        response = _first([*self.before, *self.always], call) if watched else None
        if request.args.get("X-Amz-Security-Token") in self.expired:  # a signed URL dies with its credentials
            response = failure(call, "ExpiredToken")
        if response is None:
            with self.lock:
                response = Response.from_app(self._app, environ, buffered=True)
            response = (_first(self.after, call) if watched else None) or response
        return response(environ, start_response)

    def fail(self, pattern, code, status=400, *, times=None, region=None, acted=False):
        """Answer matching calls with an error: all, or the next few. With `acted`, they take effect all the same."""
        left = [times]

        def rule(call):
            with self.lock:
                if not call.matches(pattern, region, dry=times is None) or left[0] == 0:
                    return None
                left[0] = left[0] and left[0] - 1
            return failure(call, code, status)

        (self.after if acted else self.before).append(rule)

    def throttle(self, pattern, **options):
        self.fail(pattern, *_THROTTLED[pattern.partition(":")[0]], **options)

    def deny(self, pattern, **options):
        self.fail(pattern, *denial(pattern.partition(":")[0]), **options)

    def at_call(self, number, act, *, only=lambda call: True):
        """Run `act`, such as a process's `kill`, when the Nth call from now has taken effect but has no answer yet."""
        seen = []

        def rule(call):
            with self.lock:
                if only(call):
                    seen.append(call)
                    if len(seen) == number:
                        act()

        self.after.append(rule)

    def heal(self):
        self.before.clear()
        self.after.clear()


def _first(rules, call):
    return next((response for rule in list(rules) if (response := rule(call)) is not None), None)


def _identify(request, body):
    signed = request.headers.get("Authorization", "").partition("Credential=")[2]
    scope = signed or request.args.get("X-Amz-Credential", "")
    if scope.count("/") < 4:
        return None, None
    key, _, region, service = scope.split("/")[:4]
    if service == "s3":
        on_bucket = "/" not in request.path.strip("/")
        name, params = "ListBucket" if on_bucket else _S3[request.method], {"Path": request.path}
    elif service == "ram":
        name, params = next(each for each in _RAM if request.path == f"/{each.lower()}"), json.loads(body)
    elif target := request.headers.get("X-Amz-Target"):
        name, params = target.rpartition(".")[2], json.loads(body or "{}")
    else:
        params = dict(parse_qsl(body.decode())) | request.args.to_dict()
        name = params.get("Action")
    return key, Call(f"{service}:{name}", region, params)
