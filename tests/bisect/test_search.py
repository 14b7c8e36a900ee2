"""The search alone, with a function in place of images."""

import random
from itertools import combinations

import pytest

from cibake.bisect.search import Search

ENDS = 2


def names(number):
    return [f"c{index:03}" for index in range(number)]


def search(ranked, fails, needs=None, **options):
    """The causes, whether the rest was seen to pass, and each trial but the ends."""
    tried = []
    causes, confirmed = Search(
        ranked, needs or {}, lambda chosen: tried.append(chosen) or fails(chosen), **options
    ).run()
    assert len(set(tried)) == len(tried), "a trial was repeated"
    return causes, confirmed, tried


def culprits(causes):
    return [set().union(*cause.units) for cause in causes]


@pytest.mark.parametrize("likely", [1, 2, 5, 31, 63, 64])
def test_one_culprit_among_64_takes_at_most_10_trials_wherever_it_ranks(likely):
    for culprit in (ranked := names(64)):
        causes, _, tried = search(ranked, lambda chosen, culprit=culprit: culprit in chosen, likely=likely)
        assert culprits(causes) == [{culprit}]
        assert {culprit} in tried, "it must be seen to fail alone"
        assert ENDS + len(tried) <= 10


@pytest.mark.parametrize(("size", "most"), [(1, 2), (2, 4), (3, 6), (33, 10), (100, 11), (128, 11)])
def test_other_sizes(size, most):
    for culprit in (ranked := names(size)):
        causes, confirmed, tried = search(ranked, lambda chosen, culprit=culprit: culprit in chosen)
        assert culprits(causes) == [{culprit}]
        assert ENDS + len(tried) <= most
        assert confirmed or size > 33


def test_the_likeliest_is_tried_first_and_then_all_the_others():
    ranked = names(64)
    _, confirmed, tried = search(ranked, lambda chosen: ranked[0] in chosen)
    assert (tried, confirmed) == ([{ranked[0]}, set(ranked[1:])], True)


@pytest.mark.parametrize(("size", "together", "most"), [(16, 2, 15), (9, 3, 18)])
def test_changes_that_break_only_together_are_all_found(size, together, most):
    for guilty in map(set, combinations(ranked := names(size), together)):
        causes, confirmed, tried = search(ranked, guilty.issubset)
        assert (culprits(causes), confirmed) == ([guilty], True)
        assert ENDS + len(tried) <= most


def test_two_that_each_break_the_job_are_two_causes():
    for first, second in combinations(ranked := names(12), 2):
        causes, confirmed, _ = search(ranked, lambda chosen, guilty=(first, second): not chosen.isdisjoint(guilty))
        assert (culprits(causes), confirmed) == ([{first}, {second}], True)


def test_no_trial_has_a_change_without_what_it_needs():
    for seed in range(40):
        dice, ranked = random.Random(seed), names(64)
        needs = {change: set(dice.sample(ranked, dice.choice([0, 0, 1, 2]))) for change in ranked}
        culprit = dice.choice(ranked)
        (cause,), _, tried = search(ranked, lambda chosen, culprit=culprit: culprit in chosen, needs)
        assert all(needs[change] <= chosen for chosen in tried for change in chosen)
        assert [culprit in unit for unit in cause.units] == [True]
        assert ENDS + len(tried) <= 10


def test_a_package_is_blamed_and_not_what_brought_it():
    needs = {"pillow": ["imagequant"], "imagequant": ["openmp"], "core": ["pydantic"], "pydantic": ["core"]}
    ranked = ["pillow", "pydantic", "imagequant", "core", "openmp"]
    (cause,), _, _ = search(ranked, lambda chosen: "openmp" in chosen, needs)
    assert (cause.units, cause.held_back) == ([{"openmp"}], {"openmp", "imagequant", "pillow"})
    (cause,), _, _ = search(ranked, lambda chosen: "core" in chosen, needs)
    assert cause.units == [{"core", "pydantic"}]


def test_a_change_that_does_not_build_without_another_is_tried_with_it():
    ranked = names(7)
    for user, needed, culprit in ((a, b, c) for a in ranked for b in ranked for c in ranked if a != b):

        def fails(chosen, user=user, needed=needed, culprit=culprit):
            return None if user in chosen and needed not in chosen else culprit in chosen

        causes, _, tried = search(ranked, fails)
        assert culprits(causes) == [{culprit}]
        assert ENDS + len(tried) <= 14


def test_a_set_that_is_refused_costs_no_trial():
    ranked = names(16)

    def accepts(chosen):
        return ranked[0] not in chosen or ranked[-1] in chosen

    causes, _, tried = search(ranked, lambda chosen: ranked[0] in chosen, accepts=accepts)
    assert culprits(causes) == [{ranked[0]}]
    assert all(map(accepts, tried))


def test_where_only_the_ends_build_all_the_changes_are_named():
    causes, _, _ = search(ranked := names(5), lambda chosen: None)
    assert causes[0].units == [set(ranked)]
