"""Locks RPM packages. dnf does the resolving; this asks the questions and reads the answers."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cibake.base.errors import CibakeError, InputError, ToolError
from cibake.base.words import some
from cibake.downloads.dnf import repositories, signatures
from cibake.downloads.dnf.client import Dnf, private_dnf
from cibake.downloads.dnf.repositories import Repository
from cibake.downloads.fetch import fetch
from cibake.lock.bases import PinnedBase
from cibake.lock.context import Context, wanted_companions
from cibake.platforms.drivers import newest_rpm_kernel
from cibake.platforms.repositories import DNF_REPOSITORIES
from cibake.records.lock import BASE, DNF, Payload
from cibake.spec.model import Spec

Request = dict[str, Any]
Answer = dict[str, Any]

# What Debian's essential packages give a job.
_BASE = (
    "bash ca-certificates coreutils diffutils dnf filesystem findutils gawk glibc-minimal-langpack grep gzip hostname"
    " rpm sed shadow-utils tar tzdata util-linux which"
)
_CUT_DOWN = ("minimal", "single")  # as in curl-minimal and coreutils-single, which make way for the whole package


def _request(text: str, source: str | None = None, *, optional: bool = False) -> Request:
    name, _, pin = text.partition("=")
    return {"name": name, "pin": pin, "source": source, "optional": optional}


def resolve(context: Context, base: PinnedBase | None) -> tuple[dict[str, str], list[Payload]]:
    with private_dnf(context.project, context.spec) as dnf:
        if base:
            dnf.load_base(base.installed)
        return _Resolver(context, dnf).resolve()


def _needs(spec: Spec, installed: Mapping[str, str]) -> list[str]:
    """What other keys than `packages` need. Amazon Linux's container cannot even make an account."""
    names = spec.needed_packages + (_for_the_kernel(spec, installed) if spec.driver else [])
    names += ["shadow-utils"] if spec.user.name != "root" or spec.user.groups else []
    known = DNF_REPOSITORIES[spec.os]
    names += [row.package for name, row in known.items() if row.package and name in spec.repositories]
    return [name for name in dict.fromkeys(names) if name not in installed]


def _for_the_kernel(spec: Spec, installed: Mapping[str, str]) -> list[str]:
    """The headers of the base's newest kernel, which is the one that boots."""
    if not (kernel := newest_rpm_kernel(installed)):
        problem = "the base has no kernel package, so the kernel headers for the driver are unknown"
        raise InputError(problem, where=spec.where("driver"), fix="choose a base with a packaged kernel")
    name, version = kernel
    return [f"{name}-{part}={version}" for part in spec.system.kernel_parts]


@dataclass
class _Resolver:
    context: Context
    dnf: Dnf
    enabled: dict[str, Repository] = field(default_factory=dict)

    def resolve(self) -> tuple[dict[str, str], list[Payload]]:
        spec, installed = self.context.spec, self.dnf.installed
        own = [] if installed else [*map(_request, [*_BASE.split(), *spec.system.base_packages])]
        requests = [_request(package.package, package.source) for package in spec.system_packages]
        requests += map(_request, _needs(spec, installed))
        if not (own or requests or spec.repositories or wanted_companions(spec, [], installed)):
            return installed, []
        self.context.progress.detail(f"reading the package lists of {spec.os}")
        self._enable()
        answer = self._solve(own + requests)
        names = [pick["name"] for pick in answer["picks"]]
        if companions := wanted_companions(spec, names, installed):
            answer = self._solve([*own, *requests, *(_request(name, optional=True) for name in companions)])
        # Chosen from among the image's packages, so that nothing of the base has to be taken out again.
        only = {pick["name"]: [pick["version"], pick["source"]] for pick in answer["picks"]}
        in_base = {pick["name"] for pick in self._keeping(own, {}, {}, only)["picks"]} if own else set()
        payloads = [self._payload(pick, BASE if pick["name"] in in_base else DNF, answer) for pick in answer["picks"]]
        if not self.context.trial:
            self._fetch_and_check(payloads)
        return {name: version for name, version in installed.items() if name not in answer["removed"]}, payloads

    def _enable(self) -> None:
        spec, known = self.context.spec, DNF_REPOSITORIES[self.context.spec.os]
        listed = {package.name for package in spec.system_packages}
        wanted = {*spec.repositories, *(name for name, row in known.items() if row.package in listed)}
        found = self._find(wanted)
        for name in sorted(wanted & known.keys() - spec.sources.keys()):
            if (package := known[name].package) and package not in self.dnf.installed:
                # Only that package says where the repository is, and whose key signs it.
                others = {each: repository for each, repository in self.enabled.items() if each != name}
                answer = self._checked(self.dnf.ask(others, [_request(package)], kept=self._kept()))
                payload = next(self._payload(pick, DNF, answer) for pick in answer["picks"] if pick["name"] == package)
                self.dnf.load_settings(self._fetch_and_check([payload])[payload.sha256])
                found = self._find(wanted)
        if unknown := sorted(wanted - found.keys()):
            choices = {*(name for name in found if not re.search("debug|source|testing", name)), *known}
            fix = f"choose from {', '.join(sorted(choices - {*unknown}))}, or add it under `sources`"
            problem = f"{spec.os} has no repository {unknown[0]} here"
            raise InputError(problem, where=spec.where("repositories", unknown[0]), fix=fix)

    def _find(self, wanted: Collection[str]) -> dict[str, Repository]:
        spec = self.context.spec
        found = repositories.find(self.context.project, spec, self.dnf.root, self.dnf.variables)
        self.enabled = {name: each for name, each in found.items() if each.enabled or name in wanted}
        if not self.enabled:
            fix = f'add {spec.system.distribution} = "URL" under [mirrors] in cibake.toml'
            raise InputError(f"no repository of {spec.os} is known", where=spec.where("os"), fix=fix)
        return found

    def _kept(self) -> dict[str, str]:
        spec, before = self.context.spec, self.context.previous
        same = before.payloads if (before.os, before.arch) == (spec.os, spec.arch) else []
        return {item.name: item.version for item in same if item.kind == DNF and not self.context.upgrades(item.name)}

    def _solve(self, requests: list[Request]) -> Answer:
        kept, moved = self._kept(), {}
        if kept and self.context.upgrade:
            # Left to itself, dnf would take an old version that suits the kept ones.
            newest = self._keeping(requests, {}, {})["picks"]
            moved = {pick["name"]: pick["version"] for pick in newest if self.context.upgrades(pick["name"])}
        return self._keeping(requests, kept, moved)

    def _keeping(
        self,
        requests: list[Request],
        kept: dict[str, str],
        moved: dict[str, str],
        only: Mapping[str, list[str]] | None = None,
    ) -> Answer:
        """Lets go of the `kept` versions that conflict. Removes something of the base only if it must."""
        erasing = False
        while True:
            answer = self.dnf.ask(self.enabled, requests, kept=kept | moved, only=only, erasing=erasing)
            if answer.get("refusal") != "conflict":
                return self._checked(answer)
            named = _named_in(answer["said"])
            if not erasing and any(name.endswith(_CUT_DOWN) for name in named & self.dnf.installed.keys()):
                erasing = True
            elif kept:
                kept = {name: kept[name] for name in kept if name not in named} if named & kept.keys() else {}
            else:
                raise self._explain(answer)

    def _checked(self, answer: Answer) -> Answer:
        if "refusal" in answer:
            raise self._explain(answer)
        replaced = {name for pick in answer["picks"] for name in (*pick["obsoletes"], *_replaced(pick, answer))}
        if lost := [name for name in answer["removed"] if name not in replaced]:
            problem = f"these dnf packages cannot be installed without removing {some(lost)} from the base"
            fix = "remove the package in conflict, or choose another base"
            raise InputError(problem, where=self.context.spec.where("packages", DNF), fix=fix)
        return answer

    def _explain(self, answer: Answer) -> CibakeError:
        spec, kind, name = self.context.spec, answer["refusal"], answer.get("name", "")
        said = "\n  ".join(line.strip() for line in answer.get("said", "").strip().splitlines())
        if kind == "repository":
            own = name in spec.sources
            fix = "check its url and credentials" if own else "check the network, or choose a mirror under [mirrors]"
            where = spec.where("sources", name) if own else None
            return ToolError(f"dnf cannot read the repository {name}:\n  {said}", where=where, fix=fix)
        if kind == "conflict":
            name = next((each.name for each in spec.system_packages if each.name in _named_in(said)), "")
            problem = f"{name or 'these dnf packages'} cannot be installed with the rest on {spec.os}:\n  {said}"
            fix = "enable the repository that has what is missing, or remove one of the packages in conflict"
        elif kind == "group":
            problem = f"{spec.os} cannot install the group or module {name}:\n  {said}"
            fix = "write a group's id as in @development, and a module's stream as in @nodejs:20"
        else:
            problem, fix = self._absent(answer)
        return InputError(problem, where=spec.where("packages", DNF, *filter(None, [name])), fix=fix)

    def _absent(self, answer: Answer) -> tuple[str, str]:
        spec, name = self.context.spec, answer["name"]
        package = next((each for each in spec.system_packages if each.name == name), None)
        origin = f"the source {package.source}" if package and package.source else spec.os
        fixes = [f"list a stream that has it: {some(answer['streams'], 8)}"] if answer["streams"] else []
        if package and answer["versions"]:
            fixes = [f"choose from {some(answer['versions'], 8)}", *fixes, "leave the version out"]
            return f"{origin} has no version {package.package.partition('=')[2]} of {name}", "; or ".join(fixes)
        if answer["versions"]:  # only a kernel's parts are pinned unasked
            return f"{origin} no longer has the {name} of the base's kernel", "lock a newer base with --upgrade base"
        if answer["close"] and not fixes:
            fixes.append(f"write {' or '.join(answer['close'])}, if that is meant")
        if others := [each for each in DNF_REPOSITORIES[spec.os] if each not in self.enabled]:
            fixes.append(f"list {' or '.join(others)} under `repositories`")
        return f"{origin} has no package {name}", "; or ".join([*fixes, "add its repository under `sources`"])

    def _payload(self, pick: Answer, group: str, answer: Answer) -> Payload:
        if not pick["sha256"]:
            problem = f"the repository {pick['source']} gives no sha256 for {pick['name']}"
            raise ToolError(problem, fix="ask its owner to publish one")
        folder, _, file = pick["location"].rpartition("/")
        return Payload(
            **{key: pick[key] for key in ("name", "version", "source", "size", "sha256", "requires")},
            group=group,
            kind=DNF,
            file=file,
            folder=folder or None,
            repository=repositories.locked_address(self.enabled[pick["source"]]),
            replaces=_replaced(pick, answer),
        )

    def _fetch_and_check(self, payloads: list[Payload]) -> dict[str, Path]:
        project, spec = self.context.project, self.context.spec
        sources = sorted({payload.source for payload in payloads})
        keys = {name: signatures.keys_of(project, spec, name, self.enabled[name], self.dnf.root) for name in sources}
        files = fetch(project, spec, payloads, self.context.progress)
        for name in sources:
            where = spec.where("sources", name, "key") if name in spec.sources else None
            signatures.check(name, keys[name], [files[each.sha256] for each in payloads if each.source == name], where)
        return files


def _replaced(pick: Answer, answer: Answer) -> list[str]:
    return [name for ending in _CUT_DOWN if (name := f"{pick['name']}-{ending}") in answer["removed"]]


def _named_in(explanation: str) -> set[str]:
    """dnf writes each package as NAME-VERSION-RELEASE.ARCH."""
    return set(re.findall(r"(\S+)-[^\s-]+-[^\s-]+\.(?:noarch|x86_64|aarch64)\b", explanation))
