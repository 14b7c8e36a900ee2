"""One persistent connection to the server in a booted machine."""

import inspect
import json
import logging
import queue
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any, NoReturn, ParamSpec, Self, TypeVar, cast

from cibake.base.errors import ToolError
from cibake.guest.probes import background
from cibake.guest.probes.facts import Skipped
from cibake.host.tools import logged
from cibake.transport.access import Access
from cibake.transport.skips import Listener

_log = logging.getLogger(__name__)
DEADLINE = 900.0
_Args = ParamSpec("_Args")
_Facts = TypeVar("_Facts")
# The names that the probes had in 0.1.0, which `Guest.call` still takes.
PROBES = {
    "probes.access": "probes.access:find_denials",
    "probes.agent": "probes.tools:start_agent",
    "probes.audit": "probes.libraries:audit_installed",
    "probes.changes": "probes.changes:find_changes",
    "probes.cmake": "probes.tools:build_project",
    "probes.commands": "probes.tools:find_commands",
    "probes.compiler": "probes.tools:try_compiler",
    "probes.contents": "probes.contents:list_locations",
    "probes.cuda": "probes.cuda:call_cuda",
    "probes.driver": "probes.cuda:examine_driver",
    "probes.environment": "probes.environment:examine_job",
    "probes.exporters": "probes.libraries:find_exporters",
    "probes.file": "probes.host:ask_about_file",
    "probes.imports": "probes.loads:import_modules",
    "probes.inventory": "probes.libraries:list_libraries",
    "probes.job": "probes.host:describe_windows",
    "probes.leftovers": "probes.system:find_leftovers",
    "probes.loads": "probes.loads:load_libraries",
    "probes.long_paths": "probes.windows:try_long_paths",
    "probes.machine": "probes.windows:examine_machine",
    "probes.packages": "probes.system:list_packages",
    "probes.registry": "probes.windows:read_registry",
    "probes.roots": "probes.system:find_roots",
    "probes.runtimes": "probes.windows:find_private_runtimes",
    "probes.shadows": "probes.windows:find_shadows",
    "probes.shell": "probes.host:run_command",
    "probes.shells": "probes.environment:examine_shells",
    "probes.smoke": "probes.tools:run_smoke_job",
    "probes.temp": "probes.temp:try_temp_folders",
    "probes.units": "probes.system:unit_states",
    "probes.updates": "probes.system:examine_updates",
    "probes.visual_studio": "probes.windows:examine_visual_studio",
}


class ProbeError(ToolError):
    """The guest answered, but with an error. The connection is still good."""


def _request(call: partial[Any]) -> dict[str, Any]:
    op = f"{call.func.__module__.removeprefix('cibake.guest.')}:{call.func.__name__}"
    return {"op": op, "args": inspect.signature(call.func).bind(*call.args, **call.keywords).arguments}


def _result(op: str, answer: dict[str, Any]) -> Any:
    if "error" in answer:
        raise ProbeError(f"{op} failed in the guest: {answer['error']}")
    return answer["result"]


class Guest:
    def __init__(self, access: Access) -> None:
        self._access = access
        self.lacks, self.image = access.lacks, access.image
        self.lost: ToolError | None = None
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._turn = threading.Lock()
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(logged(access.argv), env=access.env, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            problem = f"cannot start {access.argv[0]} to reach the guest: {error.strerror}"
            raise ToolError(problem, fix="run `cibake doctor`") from None
        # A thread for each stream, so that a guest that stops reading or writing cannot outlast a deadline.
        assert self._process.stderr
        self._listener = Listener(self._process.stderr, access.skips)
        threading.Thread(target=self._send, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True).start()

    def run(self, probe: Callable[_Args, _Facts], /, *args: _Args.args, **kwargs: _Args.kwargs) -> _Facts:
        """Call a function of `cibake.guest.probes` in the guest."""
        return self.run_within(DEADLINE, probe, *args, **kwargs)

    def run_within(
        self, deadline: float, probe: Callable[_Args, _Facts], /, *args: _Args.args, **kwargs: _Args.kwargs
    ) -> _Facts:
        request = _request(partial(probe, *args, **kwargs))
        return cast(_Facts, self.call(request["op"], deadline=deadline, **request["args"]))

    def start(self, calls: Sequence[partial[_Facts]], examined: Sequence[str] = ()) -> list[Callable[[], _Facts]]:
        """Have probes run in the background, in this order. For each, a function that waits for its facts.

        `examined` are the trees that other probes read meanwhile.
        """
        requests = list(map(_request, calls))
        batch = self.run(background.begin, requests, list(examined)) if requests else 0

        def wait(index: int) -> _Facts:
            return cast(_Facts, _result(requests[index]["op"], self.run(background.collect, batch, index)))

        return [partial(wait, index) for index in range(len(requests))]

    def call(self, op: str, /, *, deadline: float = DEADLINE, **args: Any) -> Any:
        """As `run`, but by name and untyped. Waits up to `deadline` seconds for its result."""
        with self._turn:
            if self.lost:
                raise self.lost
            request: dict[str, Any] = {"op": PROBES.get(op, op), "args": args}
            if (slowdown := self._access.slowdown) > 1:
                request["slowdown"], deadline = slowdown, deadline * slowdown
            _log.debug("Ask the guest: %s", request["op"])  # the arguments may hold a test's secrets
            self._requests.put(json.dumps(request).encode() + b"\n")
            try:
                line = self._answers.get(timeout=deadline)
            except queue.Empty:
                self._lose(f"the guest did not answer {op} within {deadline:g} s")
            if line is None:
                self._lose(f"the connection to the guest ended during {op}")
            try:
                answer = json.loads(line)
            except ValueError:
                answer = None
            if not isinstance(answer, dict) or not answer.keys() & {"result", "error"}:
                self._lose(f"the guest answered {op} with {line[:200]!r}")
        return _result(op, answer)

    @contextmanager
    def noting_skips(self) -> Iterator[list[Skipped]]:
        """Afterwards, the list says what the guest only pretended to run meanwhile."""
        self._listener.take_skipped()
        yield (skipped := list[Skipped]())
        skipped += self._listener.take_skipped()

    @contextmanager
    def as_administrator(self) -> Iterator["Guest"]:
        """A second connection, where the machine offers one. Losing it is as bad as losing the first."""
        if not self._access.admin:
            yield self
            return
        with Guest(Access(argv=self._access.admin, env=self._access.env, slowdown=self._access.slowdown)) as other:
            try:
                yield other
            finally:
                self.lost = self.lost or other.lost

    def close(self, patience: float = 5) -> None:
        self._requests.put(None)
        for stop in (self._process.terminate, self._process.kill):
            try:
                self._process.wait(patience)
            except subprocess.TimeoutExpired:
                stop()
                patience = 2
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(0 if kind else 5)

    def _lose(self, problem: str) -> NoReturn:
        self.close(0.5)
        noise = "".join(f"\n  {line}" for line in self._listener.last_words())
        self.lost = ToolError(problem + noise, fix="check that the machine is up and has memory to spare; verify again")
        raise self.lost from None

    def _send(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:  # a broken pipe shows as the end of the answers
            while request := self._requests.get():
                stream.write(request)
                stream.flush()

    def _receive(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._answers.put(line)
        self._answers.put(None)
