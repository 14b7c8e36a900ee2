"""The `container` target with a `[registry]` table: releases are pushed, and a channel is a tag there."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from cibake.base.errors import InputError, RefusedError, ToolError
from cibake.base.progress import Progress
from cibake.catalog.catalog import Catalog
from cibake.catalog.publisher import Attachment, Pointer
from cibake.catalog.storage import Bucket, Storage, local_storage
from cibake.host import tools
from cibake.host.aws import Session
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.ledger import Artifact, Ledger
from cibake.records.recipe import Recipe
from cibake.targets.base import refuse_review_promotion
from cibake.targets.container import manifests
from cibake.targets.container.registry import Repository, UnansweredError, registry_error
from cibake.targets.container.registry_catalog import RegistryCatalog
from cibake.targets.container.target import Container
from cibake.transport.access import Access


def _not_migrated(name: str) -> InputError:
    problem = f"the history of {name} is still on this machine, and not in the registry's catalog"
    return InputError(problem, fix="move it there: cibake migrate")


class PushedContainer(Container):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        assert project.settings.registry
        self.registry = project.settings.registry
        self._unanswered: UnansweredError | None = None

    @cached_property
    def _shared(self) -> Storage | None:
        if self.registry.catalog:
            return RegistryCatalog(self.registry.repository)
        return Bucket(Session(aws)) if (aws := self.project.settings.aws) else None

    def shared_storage(self) -> Storage | None:
        return self._shared

    def storage(self) -> Storage:
        storage = super().storage()
        here = filter(self._is_left_here, local_storage(self.project.home).names())
        if (name := next(here, None)) and not storage.names():
            raise _not_migrated(name)
        return storage

    def storage_of(self, name: str) -> Storage:
        """A new record beside a local one would use its tags again, and forget its rollbacks."""
        storage = super().storage()
        if self._is_left_here(name) and name not in storage.names():
            raise _not_migrated(name)
        return storage

    def _is_left_here(self, name: str) -> bool:
        return self.registry.catalog and Catalog(self, name, local_storage(self.project.home)).ledger() != Ledger()

    @property
    def shares_builds(self) -> bool:
        return self.registry.catalog

    def check(self, plan: Plan) -> None:
        super().check(plan)
        self._require_portable_ids()
        if self._shared:  # a login that cannot write should stop a build now, not after it
            self._shared.prepare()

    def _require_portable_ids(self) -> None:
        if self.engine.ids_are_manifests:
            problem = "Docker's containerd image store gives an image an id that other machines would not know it by"
            fix = 'use Podman, or set "features": {"containerd-snapshotter": false} in Docker\'s daemon.json'
            raise ToolError(f"{problem}, so it cannot be used with [registry]", fix=fix)

    def repository(self, name: str) -> Repository:
        return Repository(f"{self.registry.repository}/{name}")

    def _local_id(self, artifact: Artifact) -> str | None:
        # A job that only moves channels needs no engine.
        return super().fingerprint(artifact) if tools.find(self.engine_type.name) else None

    def fingerprint(self, artifact: Artifact) -> str | None:
        pushed = (Repository(name).image_id(digest) for name, digest in artifact.copies.items())
        return self._local_id(artifact) or next(filter(None, pushed), None)

    def _pull(self, artifact: Artifact, progress: Progress) -> None:
        """Pull a release that another machine built."""
        if self._local_id(artifact):
            return
        for name, digest in artifact.copies.items():
            if Repository(name).digest(digest):
                self._require_portable_ids()
                progress.stage(f"Pull {name}@{digest}")
                self.engine.run("pull", "--quiet", f"{name}@{digest}")
                self.engine.run("tag", artifact.fingerprint, artifact.id)
                return

    def boot(self, artifact: Artifact, plan: Plan, progress: Progress) -> AbstractContextManager[Access]:  # type: ignore[override]
        self._pull(artifact, progress)
        return super().boot(artifact, plan, progress)

    def replicate(self, name: str, tag: str, artifact: Artifact, progress: Progress) -> Artifact:
        if not self.registry.catalog and (aws := self.project.settings.aws):
            refuse_review_promotion(aws)  # the review catalog has no channels, and the tags are the released one's
        repository = self.repository(name)
        digest = artifact.copies.get(repository.name)
        if digest and repository.digest_before_push(digest):
            return artifact
        digest = repository.digest_before_push(tag) or self._push(repository, tag, artifact, progress)
        self._require_image(repository, tag, digest, artifact)
        catalog = Catalog(self, name, self._shared)
        if release := catalog.ledger().release(tag):
            annotations = manifests.annotations_of(catalog.get(Recipe, release.recipe), release)
            try:
                digest = manifests.annotate(repository, tag, digest, annotations)
            except ToolError as error:  # as where a release's tag cannot be written twice
                progress.warn(f"{repository.reference(tag)} may have no annotations: {error.problem}")
                self._require_image(repository, tag, digest := repository.digest(tag) or digest, artifact)
        return artifact.model_copy(update={"copies": artifact.copies | {repository.name: digest}})

    def _require_image(self, repository: Repository, tag: str, digest: str, artifact: Artifact) -> None:
        if repository.image_id(digest) != artifact.fingerprint:
            fix = "tags never move: build again for a new tag, or give each catalog a `repository` of its own"
            raise RefusedError(f"{repository.reference(tag)} already holds another image", fix=fix)

    def attach(self, name: str, artifact: Artifact, attachments: Callable[[], Sequence[Attachment]]) -> None:
        repository = self.repository(name)
        if digest := artifact.copies.get(repository.name):
            manifests.attach(repository, digest, attachments())

    def _push(self, repository: Repository, tag: str, artifact: Artifact, progress: Progress) -> str:
        self._pull(artifact, progress)
        reference = repository.reference(tag)
        progress.stage(f"Push {reference}")
        done, digest = self.engine.push(artifact.fingerprint, reference)
        if done.returncode:
            raise registry_error(f"push {reference}", repository.name, done.stderr)
        return digest

    def missing(self, name: str, artifact: Artifact) -> list[str]:
        repository = self.repository(name)
        if not (digest := artifact.copies.get(repository.name)):
            return [f"it has not been pushed to {repository.name}"]
        return [] if repository.digest(digest) else [f"{repository.reference(digest)} no longer exists"]

    def is_altered(self, artifact: Artifact) -> bool:
        return False  # a channel follows the pushed digest, whatever has become of the local name

    def publish(self, name: str, channel: str, artifact: Artifact) -> str:
        repository = self.repository(name)
        if not (digest := artifact.copies.get(repository.name)):
            fix = f"push it: cibake promote {name}@{channel} --channel {channel} --target container"
            raise ToolError(f"{artifact.id} has not been pushed to {repository.name}", fix=fix)
        repository.point(channel, digest)
        self._unanswered = None
        return repository.reference(channel)

    def pointers(self, name: str, channel: str, artifact: Artifact) -> list[Pointer]:
        repository = self.repository(name)
        if self._unanswered:  # `list` waits once, and not for each channel
            raise self._unanswered
        try:
            holds = repository.digest(channel)
        except UnansweredError as error:
            self._unanswered = error
            raise
        return [Pointer(place=repository.name, holds=holds, wanted=artifact.copies.get(repository.name))]

    def alias_warnings(self, name: str, channel: str) -> list[str]:
        return []

    def discard(self, artifact: Artifact) -> None:
        if tools.find(self.engine_type.name):
            super().discard(artifact)


TARGET = PushedContainer
