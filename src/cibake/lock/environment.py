"""Resolves an environment: conda packages first, then the wheels that go on top of them."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version
from rattler import RepoDataRecord

from cibake.base.errors import InputError
from cibake.lock.conda import PYPI_NAMES, Conda, name_of, pypi_name
from cibake.lock.context import Context, Want
from cibake.lock.git import resolve_git
from cibake.lock.pypi import ConflictError, Wheels, locked_versions
from cibake.lock.uv import Solution
from cibake.records.lock import GIT, Payload, environment_group
from cibake.spec.entries import Environment, package_name


def _python_packages(records: Sequence[RepoDataRecord]) -> dict[str, RepoDataRecord]:
    """The records that install a Python package, by its name on PyPI. conda's tzdata or cmake is not one."""
    found = {}
    for record in sorted(records, key=lambda record: name_of(record) not in PYPI_NAMES):
        if "python" in map(package_name, record.depends) and _version(record):
            found[pypi_name(name_of(record))] = record
    return found


def _version(record: RepoDataRecord) -> str:
    try:
        return str(Version(str(record.version)))
    except InvalidVersion:
        return ""


class _Resolver:
    def __init__(self, context: Context, conda: Conda, name: str, env: Environment) -> None:
        self._context = context
        self._conda = conda
        self._group = environment_group(name)
        self._previous = context.previous.group(self._group)
        where = context.spec.where_in_environment
        self._conda_wants = [Want(item.package, where(name, "conda", item.name), item.source) for item in env.conda]
        if env.python:
            self._conda_wants[:0] = [Want(text, where(name, "python")) for text in ("pip", f"python={env.python}")]
        self._pip_wants = [Want(item.package, where(name, "pip", item.name), item.source) for item in env.pip]
        self._from_git: dict[str, Payload] = {}
        for index, want in enumerate(self._pip_wants):
            if Requirement(want.text).url:
                self._from_git[want.pip_name], self._pip_wants[index] = resolve_git(context, self._group, want)

    def resolve(self) -> list[Payload]:
        records = self._conda.solve(self._conda_wants, self._previous) if self._conda_wants else []
        if not self._pip_wants:
            return self._conda.payloads(self._group, records)
        try:
            solution = self._solve_on_top(records)
        except ConflictError:
            records = self._make_room(records)
            solution = self._solve_on_top(records)
        provided = _python_packages(records)
        for name in sorted(solution.lacking_extras):
            self._context.progress.warn(f"{name} {solution.versions.get(name)} lacks an extra that is asked of it")
        names = [name for name in solution.versions if name not in provided]
        from_indexes = [name for name in names if name not in self._from_git]
        wheels = self._wheels(records).payloads(self._group, self._pip_wants, solution, from_indexes)
        wheels += [self._from_git[name] for name in names if name in self._from_git]
        for index, wheel in enumerate(wheels):
            needs = solution.requires(wheel.name)
            requires = sorted(name_of(provided[name]) if name in provided else name for name in needs)
            wheels[index] = wheel.model_copy(update={"requires": requires})
        return [*self._conda.payloads(self._group, records), *wheels]

    def _wheels(self, records: Sequence[RepoDataRecord]) -> Wheels:
        return Wheels(self._context, next(_version(record) for record in records if name_of(record) == "python"))

    def _solve_on_top(self, records: Sequence[RepoDataRecord]) -> Solution:
        provided = {name: _version(record) for name, record in _python_packages(records).items()}
        for want in self._pip_wants:
            origin = GIT if want.pip_name in self._from_git else want.source
            if origin and want.pip_name in provided:
                problem = f"{want.pip_name} should come from {origin}, but conda puts it in this environment too"
                raise InputError(problem, where=want.where, fix="take it from one of them only")
        looked_up: list[str] = []
        while True:
            solution = self._wheels(records).solve(
                self._pip_wants, locked_versions(self._previous), looked_up, provided
            )
            # Only the index knows what an extra of conda's package needs.
            if not (with_extras := solution.lacking_extras & provided.keys()):
                return solution
            looked_up += [f"{name}=={provided.pop(name)}" for name in sorted(with_extras)]

    def _make_room(self, records: Sequence[RepoDataRecord]) -> list[RepoDataRecord]:
        """Move conda's copies to versions that the wheels accept, since one copy may not overwrite another."""
        provided = _python_packages(records)
        preferred = locked_versions(self._previous) | {name: _version(record) for name, record in provided.items()}
        needed = self._wheels(records).solve(self._pip_wants, preferred).versions
        direct = {want.pip_name: want for want in self._pip_wants}
        clashes = [name for name in needed if name in provided and needed[name] != _version(provided[name])]
        bounds = []
        for name in clashes:
            stated = Requirement(direct[name].text).specifier if name in direct else None
            unmet = stated is not None and _version(provided[name]) not in stated
            bounds.append(f"{name_of(provided[name])} {stated if unmet else '==' + needed[name]}")
        try:
            return self._conda.solve(self._conda_wants, self._conda.payloads(self._group, records), bounds)
        except InputError:
            name = clashes[0]
            problem = f"the pip packages need {name} {needed[name]}, but conda installs {provided[name].version}"
            where = direct.get(name, self._pip_wants[0]).where
            raise InputError(
                problem, where=where, fix=f"pin {name} under `conda` to a version that suits both"
            ) from None


def resolve_environment(context: Context, conda: Conda, name: str, env: Environment) -> list[Payload]:
    return _Resolver(context, conda, name, env).resolve()
