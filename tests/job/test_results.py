"""Comparing what the runs of two sides printed and wrote."""

import gzip
import io
import itertools
import json
import pickle
import random
import subprocess
from datetime import date

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mldoctor.workloads.metric import Metric
from mldoctor.workloads.results.compare import compare_results
from mldoctor.workloads.results.lines import Splitter
from mldoctor.workloads.results.store import Results, Store

seeded = settings(derandomize=True, max_examples=150, deadline=None)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Each run is its stdout, or a dictionary with stdout, stderr and its files by name."""
    folder = tmp_path_factory.mktemp("results")
    store = Store(folder / "store")

    def kept(data):
        (folder / "file").write_bytes(data.encode() if isinstance(data, str) else data)
        return store.take(folder / "file")

    def results(run):
        files = {"stdout": run} if isinstance(run, str) else dict(run)
        stdout, stderr = (kept(files.pop(stream, "")) for stream in ("stdout", "stderr"))
        return Results(stdout=stdout, stderr=stderr, files={n: kept(d) for n, d in files.items()})

    def compare(before, after, names=(), metric=None):
        sides = (side if isinstance(side, list) else [side] * 3 for side in (before, after))
        return compare_results(*(list(map(results, s)) for s in sides), Splitter(names, metric))

    return compare


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("accuracy 0.93 on cpu", "accuracy 0.51 on cpu"),
        ("sentiment accuracy: 0.93", "sentiment accuracy: 0.51"),
        ("error rate 0.1", "error rate 0.5"),
        ("loss 0.2 (10 it/s)", "loss nan (30 it/s)"),
        ("accuracy 0.93 at 10 it/s", "accuracy 0.51 at 30 it/s"),
        ("loss 0.93 tokens/s: 10", "loss 0.51 tokens/s: 30"),
        ("accuracy 0.93 with 1 thread", "accuracy 0.51 with 2 threads"),
        ("accuracy 0.93 threads=1", "accuracy 0.51 threads=2"),
        ("accuracy 0.93\n" + "ok\n" * 2000, "accuracy 0.51\n" + "ok\n" * 2000),
        ("accuracy 0.93\rdone", "accuracy 0.51\rdone"),
        ("rows written: 1000000", "rows written: 999200"),
        ("rows written: 1000000.0", "rows written: 999200.0"),
        ("rows written: 1,000,000", "rows written: 1,000,001"),
        ("mean survival time: 12.3456", "mean survival time: 15.1234"),
        ("cat\ndog", "dog\ncat"),
        ("mean speed: 52.31 km/h", "mean speed: 99.9 km/h"),
        ([f"ok\nval_xyz 0.{n}" for n in (3, 5)], "ok\nval_xyz nan"),
        ("done", {"stdout": "done", "stderr": "ERROR: CUDA out of memory, skipping batch"}),
        ("done", "done\nWARNING: loss is NaN, skipped 900 batches"),
        ({"a.csv": "id,date\n1,2024-01-10"}, {"a.csv": "id,date\n1,2024-01-30"}),
        ({"a.csv": "0,ok\n1,warning"}, {"a.csv": "0,ok\n1,notice"}),
        ("a 1\na 2", "a 1"),
        ({"stderr": "INFO accuracy 0.93"}, {"stderr": "INFO accuracy 0.51"}),
        ({"stderr": "INFO label: cat"}, {"stderr": "INFO label: dog"}),
        ({"out.txt": "1"}, {}),
        ({"model-0.93.bin": "1"}, {"model-0.51.bin": "1"}),
        ({"out.bin": b"\0\1"}, {"out.bin": b"\0\2"}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_changed_result_is_seen(compared, before, after):
    assert compared(before, after).is_same is False


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("loss 0.123456\ntook 2 s\nthreads: 1", "loss 0.123457\ntook 800 ms\nthreads: 8"),
        ("loss 0.5 1.2s/it", "loss 0.5 3.1it/s"),
        ("loss 0.5 in 1 min 5 s", "loss 0.5 in 20 s"),
        (f"{date.today()} 04:51:10,123 loss 0.5", f"{date.today()} 04:52:11,999 loss 0.5"),
        ([f"loss 0.5 time: {t}" for t in (2.1, 2.2)], "loss 0.5 time: 1.0"),
        (
            "{'train_runtime': 9.0, 'steps_per_second': 2, 'loss': 0.5}",
            "{'train_runtime': 3.0, 'steps_per_second': 6, 'loss': 0.5}",
        ),
        ("1/1 ━━━━━━━━ 2s 20ms/step - loss: 0.5", "1/1 ━━━━ 0s 900us/step - loss: 0.5"),
        (
            "\r 10%|█   | 1/10 [00:01<00:09, 1.0s/it]\r 50%|██  | 5/10 [00:05<00:05, 1.0s/it]"
            "\r100%|████| 10/10 [00:10<00:00, 1.0s/it]",
            "\r  0%|    | 0/10 [00:00<?, ?it/s]\r100%|███| 10/10 [00:01<00:00, 10.0it/s]",
        ),
        ({"log.csv": "epoch,seconds,loss\n1,9,0.5"}, {"log.csv": "epoch,seconds,loss\n1,3,0.5"}),
        ({"stdout": "1"}, {"stdout": "1", "stderr": "A newer release moved 3 classes."}),
        ("1", "/env/lib/a.py:7: FutureWarning: b is going away\n  c = b(2)\n1"),
        ("I util.cc:94] 2 devices", "I util.cc:104] 2 devices"),
        (["r0 1\nr1 2", "r1 2\nr0 1"], ["r1 2\nr0 1"] * 2),
        (
            ["rank 0: 1.5\nrank 1: 2.5", "rank 1: 2.5\nrank 0: 1.5"],
            ["rank 1: 2.5\nrank 0: 1.5"] * 2,
        ),
        ([f"run {id}: accuracy 0.9 of 7" for id in ("a3f", "9b")], ["run 77c: accuracy 0.9 of 7"]),
        ([{f"runs/{n}/out_{n}.txt": "1"} for n in (11, 12)], [{"runs/13/out_13.txt": "1"}]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_times_notices_and_what_varies_anyway_are_no_results(compared, before, after):
    assert compared(before, after).is_same is True


def test_one_varying_word_does_not_hide_the_rest_of_its_line(compared):
    before = [f"run {id}: accuracy 0.93" for id in ("a3f", "9b", "c")]
    assert compared(before, ["run 77c: accuracy 0.51"]).is_same is False


@pytest.mark.parametrize("output", ["", "took 2 s", {"stderr": "a notice"}])
def test_nothing_compared_is_never_the_same(compared, output):
    check = compared(output, output)
    assert check.is_same is None and "could not be compared" in check.summary


def test_a_result_that_varies_is_never_the_same_and_a_clear_fall_is_seen(compared):
    def runs(*scores):
        return [f"epoch 1 of 2\naccuracy {score}" for score in scores]

    assert compared(runs(0.93, 0.92, 0.94), runs(0.92, 0.95, 0.93)).is_same is None
    assert compared(runs(0.93, 0.92, 0.94), runs(0.51, 0.5, 0.52)).is_same is False


def test_a_difference_near_zero_is_neither_a_change_nor_the_same(compared):
    assert compared("7 rows, residual 1e-17", "7 rows, residual 3e-17").is_same is None
    assert (
        compared(*({"a.npy": as_npy([bias, 2 * bias])} for bias in (1e-10, 3e-10))).is_same is None
    )


def test_a_number_that_may_be_a_time_or_a_result_is_not_called_the_same(compared):
    assert compared("7 rows, mean duration 14.2", "7 rows, mean duration 3.1").is_same is None
    before, after = ([f"7 of 8, xyz {n + 0.001 * run}" for run in range(3)] for n in (0.9, 0.5))
    assert compared(before, after).is_same is None


def test_a_file_that_cannot_be_read_and_varies_is_never_the_same(compared):
    runs = [{"stdout": "1 2 3", "events": bytes([0, n])} for n in range(4)]
    assert compared(runs[:2], runs[2:]).is_same is None


def test_the_finding_says_what_was_compared_and_holds_no_output(compared):
    before = [{"stdout": f"secret 1 2 took 2 s id {n}", "a.txt": "5"} for n in (7, 8)]
    assert compared(before, before).summary == (
        "The results are the same in the output and 1 written file. "
        "Not compared: times and rates; 1 value changing from run to run."
    )
    assert (
        compared({"a.txt": "5"}, {"a.txt": "6"}).summary
        == "The results differ in the file “a.txt”."
    )


def test_the_metric_and_each_sides_own_versions_are_no_results(compared):
    sides = "pandas 2.0.3 score 10 rows 5", "pandas 2.1.2 score 30 rows 5"
    assert compared(*sides, {"2.0.3", "2.1.2"}, Metric(r"score (\d+)", "rate")).is_same is True
    assert compared(*sides, {"2.0.3", "2.1.2"}).is_same is False


def as_npy(values, save=numpy.save):
    save(buffer := io.BytesIO(), numpy.array(values))
    return buffer.getvalue()


def as_safetensors(values):
    data = numpy.array(values, "<f4" if isinstance(values[0], float) else "<i4").tobytes()
    kind = "F32" if isinstance(values[0], float) else "I32"
    header = json.dumps({"w": {"dtype": kind, "data_offsets": [0, len(data)]}}).encode()
    return len(header).to_bytes(8, "little") + header + data


WORDS = ["accuracy", "error rate", "sentiment", "on cpu", "workers done", "loss", "rows", "score"]
TIMES = ["{} s", "{}ms", "({} it/s)", "{}s/it", "took {}", "elapsed={}", "{} samples per second"]
FILES = {
    "a.csv": lambda values: "\n".join(map(str, values)),
    "a.json": json.dumps,
    "a.csv.gz": lambda values: gzip.compress(",".join(map(str, values)).encode()),
    "a.pkl": pickle.dumps,
    "a.npy": as_npy,
    "a.npz": lambda values: as_npy(values, numpy.savez),
    "a.safetensors": as_safetensors,
}
PLACES = ["stdout", "stderr", *FILES]


def job(seed, clock, planted=None):
    """A made-up run. `seed` decides its results, `clock` its times, and `planted` changes a value."""
    draw, ticks, numbers = random.Random(seed), random.Random(clock), itertools.count()

    def value(is_count):
        number = draw.randrange(10**7) if is_count else round(draw.uniform(0.1, 1), 4)
        is_planted = planted == (place, next(numbers))
        return (number + 1 if is_count else number * 1.01) if is_planted else number

    run = {}
    for place in PLACES:
        numbers, is_count = itertools.count(), draw.random() < 0.5
        if place in FILES:
            run[place] = FILES[place]([value(is_count) for _ in range(8)])
            continue
        parts = [
            f"{draw.choice(WORDS)}{draw.choice([' ', ': ', '='])}{value(is_count)}"
            for _ in range(8)
        ]
        parts += [draw.choice(TIMES).format(round(ticks.uniform(1, 99), 1)) for _ in range(4)]
        draw.shuffle(parts)
        run[place] = "".join(part + draw.choice([", ", " ", " | ", "\n"]) for part in parts)
    return run


@seeded
@given(st.integers(0, 10**6), st.sampled_from(PLACES), st.integers(0, 7), st.booleans())
def test_a_planted_value_is_never_called_the_same(compared, seed, place, number, clocks_vary):
    before = [job(seed, clock * clocks_vary) for clock in range(3)]
    after = [job(seed, 9 + clock * clocks_vary, (place, number)) for clock in range(3)]
    assert compared(before, after).is_same is False


@seeded
@given(st.integers(0, 10**6), st.booleans())
def test_other_times_and_rates_are_always_the_same(compared, seed, clocks_vary):
    before, after = ([job(seed, first + n * clocks_vary) for n in range(3)] for first in (0, 9))
    assert compared(before, after).is_same is True


@pytest.mark.parametrize("name", FILES)
def test_rounding_in_a_file_is_within_the_tolerance(compared, name):
    before, after = ({name: FILES[name]([0.25 * scale, 0.7])} for scale in (1, 1.00001))
    assert compared(before, after).is_same is True


def test_real_checkpoints_are_compared_by_their_values(compared, real, tmp_path):
    code = """
import os, torch
for name, scale, step in (("a", 1, 5), ("rounded", 1.00001, 5), ("other", 1.1, 5), ("later", 1, 6)):
    os.mkdir(name)
    w = torch.linspace(1, 2, 9)
    state = {"b": w, "half": w.bfloat16(), "step": torch.tensor(step), "w": w * scale, "loss": 0.3 * scale}
    torch.save(state, f"{name}/model.pt")
"""
    subprocess.run([real("many") / "bin/python", "-c", code], cwd=tmp_path, check=True)
    runs = {path.parent.name: {"m.pt": path.read_bytes()} for path in tmp_path.glob("*/model.pt")}
    answers = [compared(runs["a"], runs[name]).is_same for name in ("rounded", "other", "later")]
    assert answers == [True, False, False]
