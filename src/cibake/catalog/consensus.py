"""Lets any number of writers agree on one value, with nothing but tags that each can read and overwrite.

It is Paxos for shared memory, and Lamport's splitter gives each round at most one leader. It lists nothing, deletes
nothing and takes no lock. Time decides only how soon a writer tries again, never what is chosen, so a writer may
stall or die at any step. All it needs is that a read sees the writes that have finished.
"""

import random
import time
from typing import Protocol

from cibake.base.errors import ToolError

_ROUNDS = 100


class Tags(Protocol):
    def read(self, tag: str) -> str | None: ...

    def write(self, tag: str, value: str) -> None:
        """It may take effect more than once, and even after it has failed."""

    def mark(self, tag: str) -> str:
        """Write a value that is written once and never again, and return it."""


def choose(tags: Tags, name: str, proposal: str) -> str:
    """The value of the tag `name`, which is the first proposal to get through. Every caller gets the same."""
    for number in range(_ROUNDS):
        started = time.monotonic()
        taken = tags.read(f"{name}.{number}.entered")
        one_read = time.monotonic() - started
        if not taken and (chosen := _lead(tags, name, number, proposal)):
            tags.write(name, chosen)
            return chosen
        if chosen := tags.read(name):
            return chosen
        # To enter the next round is to spoil this one, so its leader gets the time that a round takes.
        time.sleep(one_read * random.uniform(10, 20 + 10 * number))
        if chosen := tags.read(name):
            return chosen
    raise ToolError(f"other writers keep interrupting {name}", fix="see `cibake list`, then try again")


def _lead(tags: Tags, name: str, number: int, proposal: str) -> str | None:
    """The chosen value, unless another writer gets in the way."""
    entered, closed = f"{name}.{number}.entered", f"{name}.{number}.closed"
    mine = tags.mark(entered)
    if tags.read(closed):
        return None
    tags.write(closed, mine)
    if (last := tags.read(entered)) is None:
        fix = "keep the catalog where a tag can be read as soon as it is pushed: no replica or cache, or else in S3"
        raise ToolError(f"the registry does not show the tag {entered}, which it has just accepted", fix=fix)
    if last != mine:
        return None
    # An earlier leader may have got through. If one did, every later one has proposed its value.
    earlier = (tags.read(f"{name}.{each}.proposed") for each in reversed(range(number)))
    value = next(filter(None, earlier), proposal)
    tags.write(f"{name}.{number}.proposed", value)
    # Whoever enters the next round after this read will find the value.
    return None if tags.read(f"{name}.{number + 1}.entered") else value
