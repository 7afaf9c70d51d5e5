"""Order through fences and flags holds only between a release and an acquire of one address."""

from collections import defaultdict

import numpy as np
import pytest

from gpulab.analysis import releases
from tests.helpers import kernels

MISTAKES = {
    "two_producers": 2,
    "neighbouring_byte_flags": 1,
    "flags_in_shared_memory": 1,
    "relay": 1,
    "relay_through_a_warp": 2,
    "a_lock_for_each_counter": 1,
    "ticket_lock": 1,
    "a_fence_is_no_barrier": 1,
    "waiting_and_releasing_in_one_loop": 1,
    "release_and_acquire_in_ptx": 1,
    "last_block_sums": 3,
    "two_levels_of_counters": 1,
    "decoupled_look_back": 1,
    "grid_barriers": 1,
    "a_flag_for_each_thread": 1,
    "styles_of_waiting": 1,
    "volatile_data_is_no_flag": 1,
    "test_and_test_and_set": 1,
    "writer_waits_for_all_readers": 3,
}


def check(name, mistake, grid=4, block=64):
    flags, data, out = np.zeros((3, grid * block), np.int32)
    return kernels("flags")[name].check(flags, data, out, mistake, grid=grid, block=block)


@pytest.mark.parametrize("name", MISTAKES)
def test_only_the_right_use_of_a_flag_passes(emulator, name):
    assert check(name, 0)
    for mistake in range(1, MISTAKES[name] + 1):
        assert {each.kind for each in check(name, mistake).problems} == {"race"}, mistake


@pytest.mark.parametrize("name", ["relay", "last_block_sums", "decoupled_look_back"])
def test_releases_reach_later_batches_of_blocks(emulator, name):
    assert check(name, 0, grid=66, block=1024)


@pytest.mark.parametrize("name", MISTAKES)
def test_the_search_of_a_long_chain_gives_the_same_answers(emulator, monkeypatch, name):
    monkeypatch.setattr(releases, "_SHALLOW_DEPTH", 0)
    monkeypatch.setattr(releases, "_EPOCHS_PER_SEARCH", 50)
    assert check(name, 0) and not check(name, 1)


def test_the_hint_speaks_of_the_flag(emulator):
    assert "address that the second waits on" in check("two_producers", 1).problems[0].message


READ, WRITE, FENCE, ATOMIC, SYNC = range(5)
THREADS, BLOCK = 6, 2


def races_by_definition(actions, places):
    """Keeps whole sets of accesses, which the checker cannot afford."""
    before, fenced = ([set() for _ in range(THREADS)] for _ in range(2))
    released, accesses = defaultdict(set), []
    for action, row in zip(actions, places, strict=True):
        for first in range(0, THREADS, BLOCK) if action == SYNC else ():
            for sets in (before, fenced):
                union = set().union(*sets[first : first + BLOCK])
                sets[first : first + BLOCK] = [union] * BLOCK
        for thread in np.flatnonzero(row >= 0).tolist():
            place = row[thread]
            if action == FENCE:
                fenced[thread] = before[thread]
            elif action == ATOMIC:
                released[place] = fenced[thread] = released[place] | fenced[thread]
                before[thread] = before[thread] | fenced[thread]
            elif action != SYNC:
                for number, (kind, there) in enumerate(accesses):
                    if there == place and WRITE in (kind, action) and number not in before[thread]:
                        return True
                before[thread] = before[thread] | {len(accesses)}
                accesses.append((action, place))
    return False


def test_random_programs_race_exactly_when_the_definition_says(emulator, rng):
    verdicts = []
    for _ in range(60):
        actions, places = np.zeros(24, np.int32), np.full((24, THREADS), -1, np.int32)
        for step in range(24):
            actions[step] = rng.choice([FENCE, ATOMIC, SYNC], p=[0.3, 0.55, 0.15])
            places[step, rng.choice(THREADS, 2)] = rng.integers(3, size=2)
        for step, action in zip((0, 6, 23), (WRITE, READ, rng.choice([READ, WRITE])), strict=True):
            actions[step], places[step] = action, -1
            places[step, rng.integers(THREADS)] = step == 6 and rng.integers(2)
        arrays = np.zeros((3, THREADS), np.int32)
        report = kernels("flags").scripted.check(actions, places, 24, *arrays, grid=3, block=BLOCK)
        verdicts.append(report.ok)
        assert report.ok != races_by_definition(actions, places), (actions, places, report)
    assert 5 < sum(verdicts) < 55
