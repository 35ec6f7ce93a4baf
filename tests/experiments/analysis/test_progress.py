"""The time left, on cases worked by hand."""

import re
import threading
import time
from types import SimpleNamespace

import pytest

import augment
import experiments
from experiments.analysis.progress import Pace, Stopwatch
from experiments.records.store import Store
from experiments.running.progress import Progress

ARMS = {"plain0": "plain", "mlm0": "mlm", "plain1": "plain", "mlm1": "mlm"}


def test_an_arm_that_has_not_started_counts_its_augmenter_and_then_its_own_pace():
    pace = Pace(ARMS, {"plain": 0, "mlm": 3})
    pace.record_step("plain0", 40, now=1000)  # it resumed there
    assert pace.seconds_left(dict.fromkeys(ARMS, 100)) is None
    pace.record_step("plain0", 100, now=1006)
    pace.record_end("plain0")
    assert pace.seconds_left({"mlm0": 100, "plain1": 100, "mlm1": 100}) == pytest.approx(310 + 10 + 310)
    pace.record_step("mlm0", 1, now=1010)
    pace.record_step("mlm0", 11, now=1060)
    assert pace.seconds_left({"mlm0": 89, "plain1": 100, "mlm1": 100}) == pytest.approx(445 + 10 + 500)


def test_two_cells_at_once_halve_it_until_one_long_cell_is_left():
    pace = Pace(ARMS, {"plain": 0, "mlm": 0})
    for step in (1, 2, 3):
        pace.record_step("plain0", step, now=step)
        pace.record_step("mlm0", step, now=step + 0.5)
    assert pace.seconds_left(dict.fromkeys(ARMS, 100)) == pytest.approx(200)
    assert pace.seconds_left({"plain1": 10, "mlm1": 100}) == pytest.approx(100)


def test_there_is_no_estimate_until_an_augmenter_of_unknown_cost_has_been_timed():
    pace = Pace(ARMS, {"plain": 0, "mlm": None})
    pace.record_time("plain0", steps=100, seconds=10)
    assert pace.seconds_left({"plain1": 100, "mlm0": 100}) is None
    pace.record_time("mlm0", steps=100, seconds=30)
    assert pace.seconds_left({"plain1": 100, "mlm1": 100}, at_once=1) == pytest.approx(10 + 30)


def test_a_cells_pace_leaves_out_the_time_for_which_it_was_dead():
    watch = Stopwatch()
    for step, written in [(200, 0), (200, 0), (210, 9000)]:  # it was found with an earlier attempt's history
        watch.see(step, written)
    assert watch.seconds_per_step is None
    watch.see(230, 9010)
    assert watch.seconds_per_step == pytest.approx(0.5)
    watch.see(150, 9500)  # back at its checkpoint
    watch.see(160, 9520)
    assert watch.seconds_per_step == pytest.approx(2)


def test_a_cell_has_stalled_only_when_it_is_quiet_for_far_longer_than_usual(monkeypatch):
    clock = [0]
    monkeypatch.setattr("experiments.analysis.progress.time", SimpleNamespace(monotonic=lambda: clock[0]))
    watch = Stopwatch()
    for step in (10, 20, 30):
        watch.see(step, written=10 * step)  # a row every 100 s
    for quiet, stalled in [(400, None), (600, 600)]:
        clock[0] = quiet
        watch.see(30, written=300)
        assert watch.seconds_stalled == stalled


def test_asking_whether_a_cell_runs_misleads_nobody_and_keeps_no_command_from_it():
    store, has_ended = Store("outputs"), threading.Event()

    def ask_on_and_on():
        while not has_ended.is_set():
            store.is_running("cell")
            time.sleep(0.0001)

    with store.lock("cell"):
        assert store.running_among({"cell", "other"}) == {"cell"}
    asking = threading.Thread(target=ask_on_and_on)
    asking.start()
    try:
        assert not any(store.is_running("cell") for _ in range(2000))
        for _ in range(50):
            with store.lock_if_free("cell"):
                assert store.is_running("cell")
    finally:
        has_ended.set()
        asking.join()


def test_a_study_knows_of_its_costly_last_arm_from_the_start(quick, monkeypatch):
    """On a clock that only the augmenter moves: a second a sentence."""
    clock, real = [0.0], augment.MaskedReplace.batch

    def batch(self, texts, rng):
        clock[0] += len(texts)
        return real(self, texts, rng)

    class Watcher(Progress):
        def advanced(self, tally):
            said.append((re.sub(",.*", "", tally.label), tally.seconds_left))

    said = []
    monkeypatch.setattr(augment.MaskedReplace, "batch", batch)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr("experiments.running.progress.monotonic", lambda: clock[0])
    experiments.train(*quick, "study=augmentation", "arms=[none,mlm15]", "seed=0", progress=Watcher())
    assert ("None (SimCSE)", 4 * 8) in said and ("MLM 15%", 2 * 8) in said and said[-1][1] == 0
