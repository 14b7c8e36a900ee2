"""`promote`, `rollback`, `show`, `list` and `gc`."""

from collections import Counter
from typing import Any

import click

from cibake import api
from cibake.api.releases import check_further_names, check_promotions
from cibake.base.errors import ToolError
from cibake.base.words import printable
from cibake.catalog.channels import DEFAULT_CHANNEL
from cibake.catalog.describe import Disagreement, ImageInfo, MoveInfo
from cibake.catalog.gc import Item
from cibake.cli import terminal
from cibake.cli.output import Result, TerminalProgress, describe_release, emit, json_option, table, target_option
from cibake.cli.several import for_each, is_several, named_or_all, names_argument, refs_argument
from cibake.records.ledger import Move

channel_option = click.option("--channel", default=DEFAULT_CHANNEL, show_default=True, help="The channel to move.")


def _still_running(moved: MoveInfo) -> str:
    places = {place: count for place, count in (moved.still_running or {}).items() if count}
    if not places:
        return f"No instance runs {moved.previous}."
    total, where = sum(places.values()), ", ".join(f"{count} in {place}" for place, count in places.items())
    some = "1 instance still runs" if total == 1 else f"{total} instances still run"
    return f"{some} {moved.previous} ({where}). Only new instances follow the channel."


def _describe_move(moved: MoveInfo) -> Result:
    channel, tag = f"{moved.name}@{moved.channel}", moved.tag
    was = f" (was {moved.previous})" if moved.previous else ""
    lines = [f"{channel} is now {tag}{was}" if moved.changed else f"{channel} is already {tag}", f"  {moved.alias}"]
    if moved.copies:
        lines.append(table(list(moved.copies.items())))
    if moved.still_running is not None:
        lines.append(f"  {_still_running(moved)}")
    if moved.current != tag:
        lines.append(f"  Meanwhile another run has moved it on to {moved.current}.")
    if moved.rehearsal:
        lines.append("  This is a rehearsal's channel: no runner uses it.")
    for warning in moved.warnings:
        terminal.warning(warning)
    return Result(moved.model_dump(mode="json"), "\n".join(lines))


@click.command("promote")
@refs_argument
@channel_option
@click.option(
    "--acknowledge",
    multiple=True,
    metavar="KEY",
    help="A command or library that jobs may lose. Repeatable, and takes globs.",
)
@click.option("--despite-rollback", metavar="REASON", help="Promote what a rollback took off the channel, and say why.")
@target_option
@json_option
def promote_command(refs: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Point a channel at a verified release. REF is NAME (its newest build), NAME:TAG or NAME@CHANNEL.

    Of several, none is promoted unless the gate lets all through.
    """
    if is_several(refs):
        check_promotions(api.names(*refs), **options)
    return for_each(refs, as_json, lambda ref: _describe_move(api.promote(ref, **options, progress=TerminalProgress())))


@click.command("rollback")
@names_argument
@click.option("--to", metavar="TAG", help="Any tag once promoted. The default is the release before the current one.")
@click.option("--reason", metavar="TEXT", help="Why, for the history and for whoever tries to promote it again.")
@channel_option
@target_option
@json_option
def rollback_command(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Point a channel back at an earlier release."""
    check_further_names([name for name in names[1:] if not is_several([name])], options["target"])
    return for_each(names, as_json, lambda name: _describe_move(api.rollback(name, **options)))


@click.command("show")
@refs_argument
@target_option
@json_option
def show_command(refs: tuple[str, ...], target: str | None, as_json: bool) -> int:
    """Describe a release. REF is NAME (its newest build), NAME:TAG or NAME@CHANNEL."""
    return for_each(refs, as_json, lambda ref: describe_release(api.show(ref, target=target)))


def _by(move: Move) -> str:
    keys = move.acknowledged
    more = f" and {len(keys) - 3} more" if len(keys) > 3 else ""
    by = f"{move.by}, acknowledging {', '.join(keys[:3])}{more}" if keys else move.by
    return f"{by}: {printable(move.reason)}" if move.reason else by


def _image_text(image: ImageInfo) -> str:
    releases = [(each.tag, each.status, ", ".join(each.channels), each.artifact) for each in image.releases]
    lines = [f"{image.name} ({image.target})", table([("TAG", "STATUS", "CHANNELS", "ARTIFACT"), *releases])]
    if history := [(f"{m.at:%Y-%m-%d %H:%M}", m.action, m.channel, m.tag, _by(m)) for m in image.history]:
        lines += ["", table([("WHEN (UTC)", "ACTION", "CHANNEL", "TAG", "BY"), *history])]
    lines += [f"  The last move of {channel} did not finish: run that command again." for channel in image.unfinished]
    lines += [f"  Cannot tell where {channel} points: {why}" for channel, why in image.unread.items()]
    return "\n".join(lines + [_disagreement(image, each) for each in image.disagreements])


def _disagreement(image: ImageInfo, found: Disagreement) -> str:
    tag = image.channels[found.channel]
    move = f"rollback {image.name} --to {tag}" if found.wanted else f"promote {image.name}:{tag}"
    state = f"it holds {found.holds or 'nothing'}, and {tag} is {found.wanted or 'not there'}"
    fix = f"cibake {move} --channel {found.channel} --target {image.target}"
    return f"  {found.channel} disagrees in {found.place}: {state}.\n    fix: {fix}"


@click.command("list")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@target_option
@json_option
def list_command(names: tuple[str, ...], target: str | None, as_json: bool) -> None:
    """List the releases, channels and history of some images, or of all."""
    images = [image for name in named_or_all(names) for image in api.list(name, target=target)]
    text = "\n\n".join(map(_image_text, images)) or f"No builds yet. Run: cibake image {' '.join(names) or 'NAME'}"
    emit(as_json, as_json and {"images": [image.model_dump(mode="json") for image in images]}, text)


_COUNT = click.IntRange(min=0)
_FIELDS = ("state", "target", "kind", "id", "place", "why")


def _gc_text(items: list[Item], deleted: bool) -> str:
    rows = [
        (item.state, item.target or "", item.kind, f"{item.id} in {item.place}" if item.place else item.id, item.why)
        for item in sorted(items, key=lambda item: item.state)
    ]
    count = Counter(item.state for item in items)
    if deleted:
        failed = f", failed to remove {count['failed']}" if count["failed"] else ""
        summary = f"Removed {count['removed']}, kept {count['keep']}{failed}."
    elif count["remove"]:
        summary = f"Would remove {count['remove']} and keep {count['keep']}. Nothing has changed: add --delete to act."
    else:
        summary = "Nothing to remove."
    return f"{table(rows)}\n\n{summary}" if rows else summary


@click.command("gc")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--delete", is_flag=True, help="Remove what is listed. Without this, nothing changes.")
@click.option("--keep-builds", type=_COUNT, metavar="N", help="Keep each image's N newest builds.")
@click.option("--keep-rollbacks", type=_COUNT, metavar="N", help="Keep what N rollbacks of each channel would reach.")
@click.option("--keep-days", type=_COUNT, metavar="N", help="Keep what was built or left a channel in the last N days.")
@click.option("--cache-limit", metavar="SIZE", help="Bring the cache within this size, such as 20GB.")
@click.option("--builder", metavar="ID", help="Look only at this builder, which --keep-on-failure left.")
@click.option("--target", metavar="TARGET", help="Look at this target alone.")
@json_option
def gc_command(names: tuple[str, ...], delete: bool, target: str | None, as_json: bool, **keep: Any) -> int:
    """Remove old builds of some images or of all, and what killed builds left. What is in use always stays.

    Without a name or a target, it also removes what was used longest ago from a cache that is over its limit.
    The options override the [gc] table of cibake.toml, whose defaults are 3, 3, 7 and 20GB.
    """
    options = {"delete": delete, "target": target, "progress": TerminalProgress(), **keep}
    items = [item for name in named_or_all(names) for item in api.gc(name, **options)]
    document = {"deleted": delete, "items": [{field: getattr(item, field) for field in _FIELDS} for item in items]}
    emit(as_json, document, _gc_text(items, delete))
    return ToolError.exit_code if any(item.state == "failed" for item in items) else 0
