"""Which images containers and registry tags still use, the containers of dead builds, and unused stages."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from cibake.base.claims import unless_claimed
from cibake.catalog.collector import ABANDONED_AFTER, NEEDLESS_STAGE, Collector, Leftover, Survey, stages_of
from cibake.host import tools
from cibake.records.ledger import Artifact, Ledger
from cibake.targets.container.manifests import REFERRERS, as_pushed, delete_image
from cibake.targets.container.registry import Repository
from cibake.targets.container.target import STAGES, Container

_OURS = re.compile(r"cibake-([0-9a-f]{12})")


def _stage_key(image: dict[str, Any]) -> str | None:
    tags = (called.rpartition(":")[2] for called in image["RepoTags"] or [] if called.startswith(f"{STAGES}:"))
    return next((tag.partition("-")[0] for tag in tags), None)


def _is_old(facts: dict[str, Any]) -> bool:
    return datetime.now(UTC) - datetime.fromisoformat(facts["Created"]) > ABANDONED_AFTER


class ContainerCollector(Collector[Container]):
    def survey(self, ledgers: Mapping[str, Ledger], unwanted: Sequence[Artifact], name: str | None) -> Survey:
        in_use = self._tagged(ledgers, unwanted)
        only_here = unwanted and not self.target.shared_storage()  # any machine may collect a shared catalog
        # A bisection builds stages, though it records no release.
        has_built = ledgers or any(self.target.project.home.glob(f"logs/bisect-{self.target.name}-*"))
        if not has_built or not (only_here or tools.find(self.target.engine_type.name)):
            return Survey(in_use)
        engine = self.target.engine
        users, leftovers = {}, []
        for container in engine.inspect_all("container"):
            called = container["Name"].removeprefix("/")
            users[container["Image"].removeprefix("sha256:")] = called
            ours = _OURS.fullmatch(called)
            # One whose workspace is still here goes with that. Another cache's may be alive, but not for a day.
            owned = ours and (self.target.project.cache / "workspaces" / ours[1]).exists()
            if ours and _is_old(container) and not name and not owned:
                remove = partial(engine.run, "rm", "--force", "--ignore", "--time=0", "--volumes", called)
                leftovers.append(Leftover("container", called, "its build is long over", remove))
        in_use |= {a.id: f"container {users[a.fingerprint]} uses it" for a in unwanted if a.fingerprint in users}

        images = {image["Id"].removeprefix("sha256:"): image for image in engine.inspect_all("image")}
        # With a shared catalog, by another machine's gc.
        removed = {
            each for image, ledger in ledgers.items() if name in (None, image) for each in ledger.removed.values()
        }
        names = (called for identifier in images.keys() - users for called in images[identifier]["RepoTags"] or [])
        for called in sorted(removed.intersection(names)):
            remove = partial(engine.run, "rmi", "--ignore", "--no-prune", called)
            leftovers.append(Leftover("image", called, "its release has been removed", remove))
        removing = [artifact for artifact in unwanted if artifact.id not in in_use]
        return Survey(in_use, leftovers + self._stages(ledgers, images, removing, set(users), name))

    def _stages(
        self,
        ledgers: Mapping[str, Ledger],
        images: dict[str, dict[str, Any]],
        removing: Sequence[Artifact],
        busy: set[str],
        name: str | None,
    ) -> list[Leftover]:
        """Projects share stages, so one stays for as long as any image in the engine's store is built on it."""
        _, freed = stages_of(ledgers, {artifact.id for artifact in removing})
        freed |= {each for each, image in images.items() if _stage_key(image) and not name and _is_old(image)}
        going = {a.fingerprint for a in removing if images.get(a.fingerprint, {}).get("RepoTags") == [a.id]}
        freed = freed.intersection(images) - busy
        layers = {identifier: tuple(image["RootFS"].get("Layers") or ()) for identifier, image in images.items()}
        staying = (layers[identifier] for identifier in images.keys() - freed - going)
        built_on = {stack[:depth] for stack in staying for depth in range(len(stack))}
        leftovers = []
        for identifier in sorted(freed, key=lambda each: (-len(layers[each]), each)):
            if layers[identifier] not in built_on:
                remove: Callable[[], object] = partial(
                    self.target.engine.run, "rmi", "--ignore", "--no-prune", identifier
                )
                if key := _stage_key(images[identifier]):
                    remove = partial(unless_claimed, self.target.project.cache, key, remove)
                leftovers.append(Leftover("stage", identifier[:12], NEEDLESS_STAGE, remove))
        return leftovers

    def _pruned(self, artifact: Artifact) -> dict[str, str]:
        """The copies that go with a release: only those under the registry that the settings name today."""
        registry, aws = self.target.project.settings.registry, self.target.project.settings.aws
        if not (registry and registry.prune):
            return {}
        if aws and aws.role != "release" and not registry.catalog:
            return {}  # no review build is pushed, whatever its record says
        return {
            name: digest for name, digest in artifact.copies.items() if name.rpartition("/")[0] == registry.repository
        }

    def _tagged(self, ledgers: Mapping[str, Ledger], unwanted: Sequence[Artifact]) -> dict[str, str]:
        """Deleting a manifest deletes all of its tags, so any tag but the release's own keeps it."""
        in_use, unwanted_ids = {}, {artifact.id for artifact in unwanted}
        for ledger in ledgers.values():
            releases = [release for release in ledger.releases if release.artifact.id in unwanted_ids]
            for name in {name for release in releases for name in self._pruned(release.artifact)}:
                repository = Repository(name)
                pushed = {release.tag: release.artifact.copies.get(name) for release in ledger.releases}
                tags: dict[str | None, list[str]] = defaultdict(list)
                for tag in repository.tags():
                    if not tag.startswith(REFERRERS):
                        tags[pushed.get(tag) or repository.digest(tag)].append(tag)
                for release in releases:
                    digests = [digest, as_pushed(repository, digest)] if (digest := pushed[release.tag]) else []
                    if others := sorted({tag for each in digests if each for tag in tags[each]} - {release.tag}):
                        in_use[release.artifact.id] = f"{repository.reference(others[0])} is the same image"
        return in_use

    def remove(self, artifact: Artifact) -> None:
        for name, digest in self._pruned(artifact).items():
            delete_image(Repository(name), digest)
        self.target.discard(artifact)


COLLECTOR = ContainerCollector
