"""The OCI manifests that cibake writes itself: a pushed image's with its annotations, and what is attached to it."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from cibake.base.errors import ToolError
from cibake.catalog.publisher import Attachment
from cibake.records.ledger import Release
from cibake.records.recipe import Recipe
from cibake.targets.container.registry import Repository, digest_of

OCI = "org.opencontainers.image."
MANIFEST, INDEX = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"
CONFIG, PLAIN_LAYER = "application/vnd.oci.image.config.v1+json", "application/vnd.oci.image.layer.v1.tar"
LAYER = f"{PLAIN_LAYER}+gzip"
REFERRERS = "sha256-"  # how the tags of their indexes start
_AS_PUSHED = "dev.cibake.pushed"  # the digest of the engine's own manifest, which holds on to the layers too
_DOCKER_LAYER = "application/vnd.docker.image.rootfs.diff.tar.gzip"
_NO_CONFIG = b"{}"
_RETRIES = 10
# Where GitHub and GitLab say what is being built.
_FROM_PIPELINE: dict[str, list[tuple[str, ...]]] = {
    "source": [("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"), ("CI_PROJECT_URL",)],
    "revision": [("GITHUB_SHA",), ("CI_COMMIT_SHA",)],
}


def descriptor(media_type: str, data: bytes, **more: object) -> dict[str, Any]:
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data), **more}


def encoded(media_type: str, fields: Mapping[str, Any]) -> bytes:
    return json.dumps({"schemaVersion": 2, **fields, "mediaType": media_type}, separators=(",", ":")).encode()


def annotations_of(recipe: Recipe, release: Release) -> dict[str, str]:
    base, _, base_digest = (recipe.lock.base_image or "").partition("@")
    found = {
        "title": recipe.name,
        "description": recipe.spec.description,
        "created": release.built.isoformat(),
        "base.name": base,
        "base.digest": base_digest,
    }
    # Only its first push comes from where it was built.
    for key, choices in ({} if release.artifact.copies or recipe.adopted else _FROM_PIPELINE).items():
        parts = ([os.environ.get(variable, "") for variable in choice] for choice in choices)
        found[key] = next(("/".join(each) for each in parts if all(each)), "")
    own = {key: value for key, value in recipe.spec.container.labels.items() if key.startswith(OCI)}
    return {OCI + key: value for key, value in (found | {"version": release.tag}).items() if value} | own


def annotate(repository: Repository, tag: str, digest: str, annotations: Mapping[str, str]) -> str:
    """Give the tag a manifest of the same image with these, and return its digest. No engine pushes annotations."""
    manifest = json.loads(_existing(repository, digest, repository.manifest(digest)))
    if _AS_PUSHED in (had := manifest.get("annotations") or {}):
        return digest
    configuration = _existing(repository, digest, repository.configuration(digest))
    fields = {
        "config": descriptor(CONFIG, configuration),
        "layers": [
            each | {"mediaType": LAYER} if each["mediaType"] == _DOCKER_LAYER else each for each in manifest["layers"]
        ],
        "annotations": {**had, **annotations, _AS_PUSHED: digest},
    }
    repository.upload(tag, annotated := encoded(MANIFEST, fields), [configuration])
    return digest_of(annotated)


def _existing(repository: Repository, digest: str, found: bytes | None) -> bytes:
    if found is None:
        raise ToolError(f"{repository.reference(digest)} no longer exists", fix="run the command again")
    return found


def as_pushed(repository: Repository, digest: str) -> str | None:
    """The digest of the manifest that the engine pushed, if this one was made from it."""
    annotations: dict[str, str] = json.loads(repository.manifest(digest) or b"{}").get("annotations") or {}
    return annotations.get(_AS_PUSHED)


def _referrers(repository: Repository, digest: str) -> tuple[str | None, list[dict[str, Any]]]:
    """The digest of their index, and its entries."""
    index = repository.manifest(digest.replace(":", "-"))
    return (digest_of(index), json.loads(index).get("manifests") or []) if index else (None, [])


def attach(repository: Repository, digest: str, attachments: Sequence[Attachment]) -> None:
    """A registry with the referrers API finds them by their `subject`, and clients of the others by a tag.

    skopeo cannot tell the two apart, so the tag is always written. It is also how gc finds them.
    """
    image = _existing(repository, digest, repository.manifest(digest))
    subject = descriptor(json.loads(image).get("mediaType", MANIFEST), image)
    made = [(each, *_referrer(subject, each)) for each in attachments]
    for _ in range(_RETRIES):  # until it reads back, since another writer may replace the index
        _, listed = _referrers(repository, digest)
        known = {entry["digest"] for entry in listed}
        if not (new := [(each, data, entry) for each, data, entry in made if entry["digest"] not in known]):
            return
        taken = []
        try:
            for each, data, entry in new:
                repository.upload(entry["digest"], data, [_NO_CONFIG, each.data])
                taken.append(entry)
        finally:  # some registries take only the media types that they know
            if taken:
                _write_index(repository, digest.replace(":", "-"), listed, taken)
    raise ToolError(f"something else keeps changing the referrers of {repository.reference(digest)}")


def _write_index(repository: Repository, tag: str, old: list[dict[str, Any]], new: list[dict[str, Any]]) -> None:
    try:
        repository.upload(tag, encoded(INDEX, {"manifests": [*old, *new]}))
    except ToolError as error:
        if "must be converted" not in error.problem:
            raise
        # Some versions of skopeo, such as Debian 12's, cannot write this key. The entry's title still says what it is.
        new = [{key: value for key, value in entry.items() if key != "artifactType"} for entry in new]
        repository.upload(tag, encoded(INDEX, {"manifests": [*old, *new]}))


def _referrer(subject: dict[str, Any], attachment: Attachment) -> tuple[bytes, dict[str, Any]]:
    """Its manifest, and its entry in the index."""
    title, created = {f"{OCI}title": attachment.file}, {f"{OCI}created": attachment.made.isoformat()}
    about = {"artifactType": attachment.media_type, "annotations": title | created}
    file = descriptor(attachment.media_type, attachment.data, annotations=title)
    config = descriptor("application/vnd.oci.empty.v1+json", _NO_CONFIG)
    manifest = encoded(MANIFEST, {"config": config, "layers": [file], "subject": subject, **about})
    return manifest, descriptor(MANIFEST, manifest, **about)


def delete_image(repository: Repository, digest: str) -> None:
    """With what is attached to it. The index goes first, since ECR deletes nothing that an index lists."""
    index, listed = _referrers(repository, digest)
    for each in filter(None, [index, *(entry["digest"] for entry in listed), as_pushed(repository, digest), digest]):
        repository.delete(each)
