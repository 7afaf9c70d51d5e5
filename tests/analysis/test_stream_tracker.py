"""The tracker's shortcuts, against the definition of a race on random programs."""

import random

import pytest

from gpulab.analysis import streams
from gpulab.analysis.stream_tracker import StreamTracker


@pytest.mark.parametrize("seed", range(30))
def test_a_race_is_a_conflict_that_no_chain_of_waits_orders(seed):
    rng, found = random.Random(seed), []
    tracker = StreamTracker(found.append)
    blocking = [tracker.order.new_stream() for _ in range(2)]
    others = {None: blocking, **{each: [None] for each in blocking}}
    others[tracker.order.new_stream(is_blocking=False)] = []
    # By definition: the numbers of all operations that come before each stream's next one.
    before, host, events, accesses = {each: set() for each in others}, set(), [], []

    for number in range(80):
        stream, step = rng.choice([*others]), rng.choice("oooorwse")
        end = host.union(before[stream], *(before[each] for each in others[stream]))
        if step == "o":
            verb, address = rng.choice(["read", "write"]), rng.randrange(4)
            found.clear()
            tracker.add(stream, "copy", "", {verb: streams.rows(address, 1)})
            assert bool(found) == any(
                earlier not in end and place == address and "write" in (verb, other_verb)
                for earlier, other_verb, place in accesses
            )
            accesses.append((number, verb, address))
            before[stream] = end | {number}
        elif step == "r":
            events.append((tracker.record(stream), end))
            before[stream] = end
        elif step == "s":
            tracker.host_waits(tracker.end_of(stream))
            host |= end
        elif events:
            clock, included = rng.choice(events)
            assert tracker.is_done(clock) == (included <= host)
            if step == "w":
                tracker.stream_waits(stream, clock)
                before[stream] = before[stream] | included
            else:
                tracker.host_waits(clock)
                host |= included
