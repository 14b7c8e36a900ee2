"""Stages payloads in the bucket by sha256, so that an instance needs no credentials and no registry."""

from collections.abc import Iterable
from pathlib import Path

from cibake.base.progress import Progress
from cibake.base.retry import in_parallel
from cibake.downloads.fetch import fetch
from cibake.host.aws import Session, aws_errors
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.lock import OPENSSH

_URL_LIFETIME = 3600  # seconds


def _key(session: Session, sha256: str) -> str:
    return f"{session.settings.prefix}/payloads/{sha256}"


def is_staged(session: Session, sha256: str) -> bool:
    with aws_errors("404", "NoSuchKey"):
        session.client("s3").head_object(Bucket=session.settings.bucket, Key=_key(session, sha256))
        return True
    return False


def stage(session: Session, files: dict[str, Path], progress: Progress) -> None:
    """Upload those of the files, given by sha256, that the bucket lacks."""
    from boto3.s3.transfer import TransferConfig, create_transfer_manager

    there = in_parallel(lambda sha256: is_staged(session, sha256), list(files))
    missing = {sha256: path for (sha256, path), staged in zip(files.items(), there, strict=True) if not staged}
    if not missing:
        return
    size = sum(path.stat().st_size for path in missing.values())
    progress.detail(f"uploading {len(missing)} of {len(files)} payloads ({size / 1e6:,.0f} MB)")
    # The manager cancels its uploads, and aborts their parts, on Ctrl-C or an error.
    with aws_errors(), create_transfer_manager(session.client("s3"), TransferConfig()) as manager:
        bucket = session.settings.bucket
        for upload in [manager.upload(str(path), bucket, _key(session, sha256)) for sha256, path in missing.items()]:
            upload.result()


def signed_urls(session: Session, hashes: Iterable[str]) -> dict[str, str]:
    """Each lets its holder read that one file for an hour."""
    from botocore.config import Config

    usual, bucket = session.client("s3"), session.settings.bucket
    with aws_errors():
        # By default boto3 signs for S3's global name. That redirects for a new bucket, which voids the signature.
        region = usual.head_bucket(Bucket=bucket).get("BucketRegion") or session.settings.region
        style = {"addressing_style": "virtual"} if usual.meta.endpoint_url.endswith(".amazonaws.com") else {}
        # A URL dies with the credentials that signed it, and boto3 keeps a role's until their last minutes.
        s3 = Session(session.settings).boto.client(
            "s3", region_name=region, config=Config(signature_version="s3v4", s3=style)
        )
        return {
            sha256: s3.generate_presigned_url(
                "get_object", {"Bucket": bucket, "Key": _key(session, sha256)}, ExpiresIn=_URL_LIFETIME
            )
            for sha256 in hashes
        }


def openssh(session: Session, project: Project, plan: Plan, progress: Progress) -> dict[str, str]:
    """Where user data gets the locked Win32-OpenSSH. An old release's copy may have left the bucket."""
    (payload,) = plan.lock.group(OPENSSH)
    if not is_staged(session, payload.sha256):
        files = fetch(project, plan.spec, [payload], progress, name=plan.recipe.name, target=plan.recipe.target)
        stage(session, files, progress)
    return {"sha256": payload.sha256, "url": signed_urls(session, [payload.sha256])[payload.sha256]}
