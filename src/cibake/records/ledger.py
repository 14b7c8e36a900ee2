"""All that is known about one image on one target: its releases, and the history from which its channels follow."""

from datetime import datetime
from typing import Literal, Self

from cibake.base.model import Model, Stored, UtcTime


class Artifact(Model):
    id: str  # what `podman run` takes, a prefix's folder, or an AMI's id
    fingerprint: str  # changes when the content does
    copies: dict[str, str] = {}  # where consumers find it: an AMI id per region, or a digest per repository
    always_stored = "copies"


class Verification(Model):
    report: str  # the document's id
    at: UtcTime
    passed: bool
    suites: str | None = None  # a digest of the checks that ran
    always_stored = "suites"


class Release(Model):
    tag: str
    os: str
    arch: str
    built: UtcTime
    artifact: Artifact
    recipe: str  # the document's id
    tools: dict[str, str]
    left_out: list[str] = []
    log: str | None = None
    inputs: str | None = None  # a digest of all that went into it
    stages: list[str] = []  # the ids of the saved stages that it was built on, in order
    verification: Verification | None = None  # the latest
    removing: bool = False  # gc has begun on it, so no channel may move to it
    always_stored = "left_out log inputs stages verification removing"


class Move(Model):
    action: Literal["promote", "rollback"]
    channel: str
    tag: str
    previous: str | None
    at: UtcTime
    by: str
    acknowledged: list[str] = []  # the commands and libraries that jobs lost, or got another major version of
    reason: str | None = None  # for a rollback, or for a promotion despite one
    always_stored = "acknowledged"


class Alias(Model):
    """What consumers of a channel use, and how much of the history it has caught up with."""

    name: str
    moves: int


class Ledger(Stored):
    releases: list[Release] = []
    history: list[Move] = []
    aliases: dict[str, Alias] = {}
    removed: dict[str, str] = {}  # the artifact's id by tag, for what gc has taken: a tag is never used again
    always_stored = "releases history aliases removed"

    def release(self, tag: str) -> Release | None:
        return next((release for release in self.releases if release.tag == tag), None)

    def moves(self, channel: str) -> list[Move]:
        return [move for move in self.history if move.channel == channel]

    @property
    def channels(self) -> dict[str, str]:
        return {move.channel: move.tag for move in self.history}

    def trail(self, channel: str) -> list[str]:
        """The tags that rollbacks would pass through, oldest first, ending with the channel's own."""
        tags: list[str] = []
        for move in self.moves(channel):
            if move.action == "rollback" and move.tag in tags:
                while tags[-1] != move.tag:
                    tags.pop()
            else:
                tags.append(move.tag)
        return tags

    def is_published(self, channel: str) -> bool:
        """False between a move's entry in the history and its alias following."""
        alias = self.aliases.get(channel)
        return (alias.moves if alias else 0) == len(self.moves(channel))

    def next_tag(self, now: datetime) -> str:
        day = now.strftime("%Y.%m.%d")
        tags = [*(release.tag for release in self.releases), *self.removed]
        taken = [int(tag.rpartition("-")[2]) for tag in tags if tag.startswith(day)]
        return f"{day}-{max(taken, default=0) + 1}"

    def with_release(self, release: Release) -> Self:
        """With that release added, or put in the place of the one with its tag."""
        releases = {known.tag: known for known in self.releases} | {release.tag: release}
        return self.model_copy(update={"releases": list(releases.values())})
