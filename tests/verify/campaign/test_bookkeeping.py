from random import Random

import msgspec
import pytest

from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign.counts.distinct import Distinct
from strideproof.verify.campaign.counts.tally import count_text
from strideproof.verify.campaign.plan import coverage
from strideproof.verify.campaign.plan.schedule import SHARD_CASES, Progress, Schedule, settled_for
from strideproof.verify.campaign.settings import CampaignBudget, parse_duration


def steering_seen(seed, shards=150):
    """Run spans in a random order, cut short and through restarts; give each shard's steering."""
    random = Random(seed)
    schedule, out, ran, steering = Schedule(Progress()), [], [], {}
    while len(steering) < shards:
        if random.random() < 0.002:
            saved = msgspec.json.encode(schedule.progress)
            schedule, out = Schedule(msgspec.json.decode(saved, type=Progress)), []
        if random.random() < 0.6 and (span := schedule.take(random.randint(1, 2 * SHARD_CASES))):
            seen = schedule.progress.reached(settled_for(span.shard))
            assert steering.setdefault(span.shard, seen) == seen
            out.append(span)
        elif out:
            span = out.pop(random.randrange(len(out)))
            count = random.choice([span.size, span.size, random.randint(0, span.size)])
            ran += range(span.start, span.start + count)
            schedule.finish(span, count, {f"shard:{span.shard % 7}": count} if count else {})
    progress = schedule.progress
    waiting = [at for span in progress.unfinished for at in range(*span)]
    assert sorted(ran + waiting) == list(range(progress.frontier))
    assert sum(progress.reached().values()) == len(ran)
    assert len(progress.coverage) <= 4
    return [steering[shard] for shard in range(shards)]


def test_every_position_runs_once_and_steering_ignores_timing():
    first = steering_seen(0)
    assert first[0] == {} and first[-1] != first[20] != {}
    assert all(steering_seen(seed) == first for seed in range(1, 6))


def test_distinct_is_exact_then_close_in_bounded_memory():
    hashes = Random(0).randbytes(8 * 100_000)
    counter = Distinct(capacity=4096)
    log = counter.add(hashes[:24_000]) + counter.add(hashes[:24_000])
    assert (len(counter), counter.exact, len(log)) == (3000, True, 24_000)
    for at in range(0, len(hashes), 2000):
        log += counter.add(hashes[at : at + 2000])
    assert len(counter) == pytest.approx(100_000, rel=0.06) and not counter.exact
    assert len(log) < len(hashes) / 5
    rebuilt = Distinct(capacity=4096)
    rebuilt.add(log)
    assert len(rebuilt) == len(counter)


def test_steering_leans_to_the_rare_but_not_to_the_declined():
    universe = ["dtype:common", "dtype:rare", "dtype:declined", "dtype:hole"]
    counts = coverage.count(
        {
            (frozenset({"op:take", "dtype:common"}), True): 900,
            (frozenset({"op:take", "dtype:rare"}), True): 60,
            (frozenset({"op:take", "dtype:declined"}), False): 900,
        }
    )
    common, rare, declined, hole = map(coverage.weights(counts, universe).get, universe)
    assert common == declined < 1 < rare < hole
    grid = coverage.Coverage.of(counts, universe)
    assert grid.holes == ["dtype:declined", "dtype:hole"]
    assert grid.by_op["take"]["dtype"]["rare"] == 60


def test_reasons_with_sizes_in_them_do_not_grow_without_end():
    reasons = {}
    for size in range(5000):
        count_text(reasons, f"{size} is too large")
    assert len(reasons) < 300 and sum(reasons.values()) == 5000


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5s", 1.5), ("10M", 600), ("1h 30m", 5400), ("250ms", 0.25)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-1s", "1x", "1.2.3", "inf", "9" * 400])
def test_bad_durations(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


def test_a_new_bound_replaces_the_old_budget():
    earlier = CampaignBudget(time_s=5, stop_after=1)
    assert CampaignBudget().over(earlier) == earlier
    assert CampaignBudget(cases=9).over(earlier) == CampaignBudget(cases=9)
    assert CampaignBudget(stop_after=3).over(earlier) == CampaignBudget(time_s=5, stop_after=3)
