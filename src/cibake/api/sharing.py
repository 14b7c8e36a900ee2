"""Makes releases available to other machines: their images, their documents and their history."""

from functools import partial

from cibake.base.errors import CibakeError, InputError
from cibake.base.progress import SILENT, Progress
from cibake.catalog import migration
from cibake.catalog.catalog import Catalog
from cibake.catalog.channels import copy_out
from cibake.catalog.migration import Migrated
from cibake.catalog.publisher import Attachment
from cibake.catalog.refs import Ref
from cibake.catalog.storage import local_storage
from cibake.platforms.targets import TARGETS
from cibake.project import Project
from cibake.records.ledger import Ledger, Release
from cibake.records.recipe import Recipe
from cibake.records.report import Report
from cibake.targets.registry import open_target


def share(catalog: Catalog, release: Release, progress: Progress) -> Release:
    """After a build or a verification, where every machine can see the release. One that has failed is not pushed."""
    if not catalog.target.shares_builds:
        return release
    release = Ref(catalog.name, release.tag).find(catalog.ledger())
    if release.verification and not release.verification.passed and not release.artifact.copies:
        return release
    release = copy_out(catalog, release, progress)
    for warning in attach_documents(catalog, release):
        progress.warn(warning)
    return release


def attach_documents(catalog: Catalog, release: Release) -> list[str]:
    """Returns warnings: the image serves without them, and not every registry takes them."""
    try:
        catalog.target.attach(catalog.name, release.artifact, partial(_attachments, catalog, release))
    except CibakeError as error:
        return [f"the SBOM and the report of {release.tag} are not attached (promote retries): {error.problem}"]
    return []


def _attachments(catalog: Catalog, release: Release) -> list[Attachment]:
    from cibake.reports.outcome import Outcome
    from cibake.rules.promotion import objections
    from cibake.sbom import bill_of_materials

    recipe = catalog.get(Recipe, release.recipe)
    sbom = bill_of_materials(recipe, release).encode()
    found = [Attachment("sbom.cdx.json", "application/vnd.cyclonedx+json", sbom, release.built)]
    if release.verification:
        report = catalog.get(Report, release.verification.report)
        data = Outcome.of(report, objections(report, recipe), recipe=recipe).model_dump_json().encode()
        found.append(Attachment("report.json", "application/vnd.cibake.report.v1+json", data, report.started))
    return found


def migrate(name: str | None = None, *, project: Project | None = None, progress: Progress = SILENT) -> list[Migrated]:
    """Move the local catalog of one image's containers, or of all, to the shared one that cibake.toml names.

    It merges with what is there, and raises `RefusedError`, before it moves any, if the two contradict each other.
    """
    project = project or Project.open()
    targets = [open_target(project, each) for each, row in TARGETS.items() if row.pushes]
    if not (shared := [(target, storage) for target in targets if (storage := target.shared_storage())]):
        fix = "in cibake.toml, set `repository` under [registry], and either `catalog = true` or an [aws] table"
        raise InputError("there is no shared catalog for containers to move to", fix=fix)
    here, pairs = local_storage(project.home), []
    for target, storage in shared:
        storage.prepare()
        names = [known for known in here.names() if name in (None, known)]
        pairs += [(Catalog(target, known, here), Catalog(target, known, storage)) for known in names]
        if name and not names and name not in storage.names():
            raise InputError(f"{name} has no releases", fix="correct the name, or leave it out to move every image")
    pairs = [(local, there) for local, there in pairs if local.ledger() != Ledger()]
    for local, there in pairs:
        migration.merged(local, local.ledger(), there.ledger())
    return [migration.migrate(local, there, progress, partial(attach_documents, there)) for local, there in pairs]
