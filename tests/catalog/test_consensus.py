"""Writers agree whatever the order of their steps, and whichever of them die. A seed fixes each schedule."""

import random
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from cibake.base.errors import ToolError
from cibake.catalog import consensus
from cibake.targets.container.registry import Repository, registry_error
from cibake.targets.container.registry_catalog import RegistryCatalog


class KilledError(Exception):
    pass


class Schedule:
    """Tags in memory. One writer runs at a time, and a write may arrive a second time, much later."""

    def __init__(self, seed, writers):
        self.random, self.tags, self.late, self.chosen = random.Random(seed), {}, [], {}
        self.turns = {writer: threading.Semaphore(0) for writer in writers}
        self.stays, self.dies = self.random.choice([0.3, 0.6, 0.8]), self.random.choice([0, 0.03])
        self.me = threading.local()

    def run(self):
        threads = [threading.Thread(target=self._writer, args=(writer,)) for writer in self.turns]
        for thread in threads:
            thread.start()
        self._hand_over()
        for thread in threads:
            thread.join()

    def _writer(self, name):
        self.me.name = name
        self.turns[name].acquire()
        try:
            with suppress(KilledError):
                self.chosen[name] = consensus.choose(self, "v", name)
        finally:
            del self.turns[name]
            self._hand_over()

    def _hand_over(self):
        if self.turns:
            self.turns[self.random.choice(list(self.turns))].release()

    def _step(self):
        if not self.turns:
            return
        if self.random.random() > self.stays:
            mine = self.turns[self.me.name]
            self._hand_over()
            mine.acquire()
        if self.late and self.random.random() < 0.1:
            self.tags.update([self.late.pop(0)])
        if self.random.random() < self.dies:
            raise KilledError

    def read(self, tag):
        self._step()
        return self.tags.get(tag)

    def write(self, tag, value):
        self.late.append((tag, value))
        self._step()
        self.tags[tag] = value

    def mark(self, tag):
        self._step()
        self.tags[tag] = value = f"mark {self.random.random()}"
        return value


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(consensus, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: None))


def test_all_who_survive_get_the_same_proposal_and_so_does_a_late_one():
    helped = 0
    for seed in range(1000):
        schedule = Schedule(seed, "abcd")
        schedule.run()
        answers = {*schedule.chosen.values(), consensus.choose(schedule, "v", "late")}
        answers |= {value for tag, value in schedule.late if tag == "v"}
        assert len(answers) == 1, seed
        assert answers <= {*"abcd", "late"}, seed
        assert schedule.dies or len(schedule.chosen) == 4, seed
        helped += not answers & {*schedule.chosen, "late"}
    assert helped, "no schedule had a dead writer's proposal finished by another"


def test_a_registry_whose_reads_lag_is_refused():
    tags = SimpleNamespace(read=lambda _: None, write=lambda *_: None, mark=lambda _: "mine")
    with pytest.raises(ToolError, match="which it has just accepted"):
        consensus.choose(tags, "v", "a")


@pytest.mark.parametrize("last", [1, 2, 3, 64, 4000])
def test_the_last_version_is_found_in_few_reads_where_the_tag_of_a_recent_one_cannot_move(monkeypatch, last):
    asked = []

    def digest(_, tag):
        asked.append(number := int(tag.rpartition(".")[2]))
        return str(number) if number <= last else None

    monkeypatch.setattr(Repository, "digest", digest)
    monkeypatch.setattr(RegistryCatalog, "_recent", lambda *_: (1, "1"))
    monkeypatch.setattr(RegistryCatalog, "_file", lambda _, found: found.encode())
    assert RegistryCatalog("registry.example.com").read("x/ledger.json") == (b"%d" % last, str(last))
    assert len(asked) <= 4 * last.bit_length()


def test_an_immutable_tag_is_not_taken_for_a_network_failure():
    said = "tag invalid: The image tag 'stable' already exists and cannot be overwritten because the tag is immutable."
    assert "must be mutable" in registry_error("move a tag", "registry.example.com/ci", said).fix
