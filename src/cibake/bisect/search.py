"""The search alone: which sets of changes to try. It knows nothing of images."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

Changes = frozenset[str]
_FEWEST_HALVINGS = 6


@dataclass(frozen=True)
class Cause:
    units: list[Changes]  # they break the job only together. The changes of one unit cannot be tried apart
    tried: Changes  # with all that they need
    undone: Changes  # the unit that is cheapest to do without
    held_back: Changes  # that one, and all that needs it


class _UnusableError(Exception):
    def __init__(self, chosen: Changes) -> None:
        self.chosen = chosen


class Search:
    """The job is known to pass with none of the changes, and to fail with all of them.

    `fails` runs a trial, and gives None if its image cannot be built. `accepts` costs no trial. The first `likely`
    of `ranked` are tried before the rest is halved.
    """

    def __init__(
        self,
        ranked: Sequence[str],
        needs: Mapping[str, Collection[str]],
        fails: Callable[[Changes], bool | None],
        accepts: Callable[[Changes], bool] = lambda chosen: True,
        likely: int = 1,
    ) -> None:
        self._rank = {change: place for place, change in enumerate(ranked)}
        self._needs = {change: set(needs.get(change, ())) for change in ranked}
        self._trial, self._accepts, self._likely = fails, accepts, frozenset(ranked[:likely])
        self._all = frozenset(ranked)
        self._tried: dict[Changes, bool | None] = {frozenset(): False, self._all: True}
        self._close()

    @property
    def limit(self) -> int:
        """The most trials that one culprit takes: both ends, the likeliest, the halvings, and the culprit alone."""
        return 4 + max(_FEWEST_HALVINGS, (len(self._all) - 1).bit_length())

    def run(self) -> tuple[list[Cause], bool]:
        """Each cause, and whether the job was seen to pass without them."""
        while True:
            try:
                return self._causes()
            except _UnusableError as error:
                self._learn(error.chosen)  # and start again, which repeats no trial

    def users(self, changes: Collection[str]) -> set[str]:
        """The changes that directly need one of these."""
        return {user for user, needed in self._needs.items() if not needed.isdisjoint(changes)}

    def _causes(self) -> tuple[list[Cause], bool]:
        causes, rest = [], self._all
        while True:
            causes.append(cause := self._cause(rest))
            rest -= cause.held_back
            alone = len(causes) == len(cause.units) == 1
            if alone and len(self._tried) == self.limit and self._known(rest) is None:
                return causes, False
            if not self._fails(rest):
                return causes, True

    def _cause(self, failing: Changes) -> Cause:
        """The shortest start of the list that fails ends with a culprit. If that passes alone, another precedes it."""
        units, found, fixed = self._units(failing), [], Changes()
        while True:
            low, high = 0, len(units)
            cut = max((number for number, unit in enumerate(units, 1) if unit & self._likely), default=high)
            while high - low > 1:
                cut = cut if low < cut < high else (low + high) // 2
                low, high = (low, cut) if self._fails(fixed.union(*units[:cut])) else (cut, high)
            found.append(units[low])
            fixed |= self._closure[min(units[low])]
            units = [unit for unit in units[:low] if not unit <= fixed]
            if not units or self._fails(fixed):
                break
        found.reverse()
        held = {unit: Changes(each for each in failing if unit & self._closure[each]) for unit in found}
        undone = min(found, key=lambda unit: len(held[unit]))
        return Cause(found, fixed, undone, held[undone])

    def _close(self) -> None:
        self._closure: dict[str, Changes] = {}
        for change in self._needs:
            reached, waiting = {change}, [change]
            while waiting:
                waiting += (fresh := self._needs[waiting.pop()] - reached)
                reached |= fresh
            self._closure[change] = frozenset(reached)

    def _units(self, changes: Changes) -> list[Changes]:
        """The likeliest first, but each after what it needs. Changes that need each other are one unit."""
        units: dict[Changes, set[str]] = {}
        for change in sorted(changes, key=self._rank.__getitem__):
            for each in sorted(self._closure[change], key=lambda each: (len(self._closure[each]), self._rank[each])):
                units.setdefault(self._closure[each], set()).add(each)
        return list(map(frozenset, units.values()))

    def _known(self, chosen: Changes) -> bool | None:
        if chosen in self._tried:
            return self._tried[chosen]
        return False if any(fails is False and chosen <= tried for tried, fails in self._tried.items()) else None

    def _fails(self, chosen: Changes) -> bool:
        if (known := self._known(chosen)) is not None:
            return known
        if not self._builds(chosen):
            raise _UnusableError(chosen)
        return bool(self._tried[chosen])

    def _builds(self, chosen: Changes) -> bool:
        if chosen not in self._tried and self._accepts(chosen):
            self._tried[chosen] = self._trial(chosen)
        return self._tried.get(chosen) is not None

    def _learn(self, broken: Changes) -> None:
        """Both ends build, so a change in `broken` needs one outside it, as a step may need a package."""
        usable = self._builds if self._accepts(broken) else self._accepts
        built = [tried for tried, fails in self._tried.items() if fails is not None]
        built = [tried for tried in built if all(self._closure[change] <= tried for change in tried)]
        below = max((tried for tried in built if tried < broken), key=len)
        above = min((tried for tried in built if tried > broken), key=len)
        inside = [unit for unit in self._units(broken) if not unit <= below]
        outside = [unit for unit in self._units(above) if not unit <= broken]
        user = bisect_left(range(1, len(inside)), True, key=lambda cut: not usable(below.union(*inside[:cut])))
        needed = bisect_left(range(1, len(outside)), True, key=lambda cut: usable(broken.union(*outside[:cut])))
        self._needs[min(inside[user])].add(min(outside[needed]))
        self._close()
