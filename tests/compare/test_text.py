"""What counts as a change in printed text, and what does not."""

import datetime

import pytest

from nbpress._compare import Rules, compare
from support import stream
from support.comparing import NEW_DAY, changes, printed

TODAY = datetime.date.fromisoformat(NEW_DAY)
TIMEIT = "{} ± {} per loop (mean ± std. dev. of 7 runs, {} each)"
TQDM = "train: {}|{}| {} [{}, {}, loss={}]"

SAME = [
    ("saved run_20240102_091729", "saved run_20240102_091815"),
    ("1200 molecules/s", "1350 molecules/s"),
    ("<Model object at 0x7f3a2c1d9e50>", "<Model object at 0x10a3b4c58>"),
    ("<function f at 0x000001F2A3B4C5D0>", "<function f at 0x000002A1B3B4C5D8>"),
    ("buffer 0x55d0c3a1b2c0", "buffer 0x7fd0c3a1b200"),
    ("Var(id=140234567890128):f32[]", "Var(id=139876543210496):f32[]"),
    ("140234567890128", "94876543210496"),
    ("worker pid=312", "worker pid=40121"),
    ("run 1b4e28ba-2fa1-41d2-883f-0016d3cca427", "run 6fa459ea-ee8a-4ca4-894e-db77e160355e"),
    ("2024-03-01 12:00:01.123456", "2024-05-17 09:13:44.000012"),
    ("saved 2024-03-01T12:00:00Z", "saved 2024-05-17T09:13:44Z"),
    ("Fri Mar  1 12:00:01 2024", "Mon May 20 09:13:44 2024"),
    ("Date:   Fri, 01 Mar 2024   AIC: 3.5", "Date:   Mon, 20 May 2024   AIC: 3.5"),
    ("Time:      12:00:00   BIC: 3.5", "Time:      09:13:44   BIC: 3.5"),
    ("Last updated: 2024-03-01", "Last updated: 2024-05-17"),
    ("2024-03-01 12:00:01,120  INFO  start", "2024-05-17 09:13:44,001  INFO  start"),
    ("logs/20240301-120001", "logs/20240517-091344"),
    ("took 5 s", "took 1min 3s"),
    ("Epoch 1 in 0.52 sec, loss 0.31", "Epoch 1 in 12.07 sec, loss 0.31"),
    ("numpy: 998 µs", "numpy: 1.2 ms"),
    ("loss 0.31 (2s)", "loss 0.31 (3s)"),
    ("done in 5 s", "done in 6 s"),
    ("jit time: 0.12", "jit time: 0.5"),
    ("Duration: 3 s", "Duration: 4 s"),
    ("steps/sec: 120.3, GFLOP/s: 12", "steps/sec: 99.1, GFLOP/s: 15"),
    ("elapsed_ms=12 time [ms]: 40", "elapsed_ms=31 time [ms]: 7"),
    ("datetime.timedelta(microseconds=1234)", "datetime.timedelta(microseconds=99)"),
    ("simulation took 2.1 s", "simulation took 3.4 s"),
    ("/scratch/tmpab12cd34/x", "/scratch/tmpzzqq_kkk/x"),
    ("residual 3.2e-14", "residual 8.1e-13"),
    ("5.684341886080802e-14", "1.1368683772161603e-13"),
    ("345 graphs/sec", "1,020 graphs/sec"),
    ("Elapsed: 0.1234", "Elapsed: 2.5e-05"),
    ("elapsed 0:00:01.250000", "elapsed 0:00:12"),
    ("1,200 samples/sec, 3.1 GB/s", "870 samples/sec, 950 MB/s"),
    ("jit is 12.3x faster", "jit is 9x faster"),
    (
        TIMEIT.format("991 μs", "3.1 μs", "1,000 loops"),
        "The slowest run took 5.21 times longer than the fastest. This could mean caching.\n"
        + TIMEIT.format("1.02 ms", "900 ns", "1 loop"),
    ),
    (
        "CPU times: user 2 μs, sys: 0 ns, total: 2 μs\nWall time: 5 μs",
        "CPU times: user 1min 2s, sys: 3 s, total: 1min 5s\nCompiler : 120 ms\nWall time: 1 s",
    ),
    (
        TQDM.format("100%", "██████", "10/10", "00:01<00:00", "9.10it/s", "0.31"),
        TQDM.format(" 90%", "████▌ ", "9/10", "01:12<00:08", " 7.2s/it", "0.31"),
    ),
    ("100.00% [10/10 00:01<00:00]", "100.00% [10/10 01:03<00:00]"),
    ("32/32 ━━━━━━━ 1s 3ms/step - loss: 0.3", "32/32 ━━━━━━━ 0s 900us/step - loss: 0.3"),
    ("wrote /tmp/tmpa1b2c3/x.csv", "wrote /var/folders/ab/cd/T/tmpzz/x.csv"),
    ("wrote [tmp]/model_a1b2c3d4", "wrote [tmp]/model_zz81k_2a"),
    ("traced at lib/core.py:120:4", "traced at lib/core.py:131:8"),
    (
        'Traceback:\n  File "a.py", line 3, in f\n    g()\nKeyError: 1',
        'Traceback:\n  File "b.py", line 9, in h\n    k()\n  File "c.py", line 1\nKeyError: 1',
    ),
    ("{'a', 'b', 'c'}", "{'c', 'a', 'b'}"),
    ("{a, b, c}", "{c, a, b}"),
    ("\x1b[31mdone\x1b[0m", "done"),
    ("1.1980001", "1.1979998"),
    ("loss 0.123", "loss 0.124"),
    ("9.9999e-05", "0.0001"),
    ("[0. 1.]", "[-0.  1.]"),
    ("error 0.0", "error -2.2e-16"),
    ("error 1.1920929e-07", "error 3.5762787e-07"),
    ("[[1. 0.]\n [0. 1.]]", "[[ 1.000e+00 -2.317e-08]\n [ 4.101e-09  9.9999e-01]]"),
    ("[1.5 2.5 3.5]", "[1.5000001 2.5\n 3.4999998]"),
    ("(1.5+0.j)", "(1.5-0.j)"),
    ("a | 1.5\n-------", "a | 1.50001\n-----------"),
]

CHANGED = [
    ("firing rate 3.5 spikes/s", "firing rate 9.5 spikes/s"),
    ("loss 1.198", "loss 1.392"),
    ("loss 1.198", "loss 1.200"),
    ("accuracy 0.91", "accuracy 0.92"),
    ("0.5", "-0.5"),
    ("0.5", "nan"),
    ("1000000", "1000001"),
    ("12345678901234567890123", "12345678901234567890124"),
    ("3", "3.0"),
    ("1e999", "2.0"),
    ("(3, 4)", "(4, 3)"),
    ("{0, 1}", "{1, 0}"),
    ("x_{i, j}", "x_{j, i}"),
    ("[[1 2]\n [3 4]]", "[1 2 3 4]"),
    ("dtype=float32", "dtype=float64"),
    ("f32[1000]", "f32[1001]"),
    ("converged", "diverged"),
    ("a < b", "a > b"),
    ("version 1.1000.1", "version 1.1001.1"),
    ("done", "done\ndone"),
    ("h = 6.626e-34", "h = 1.054e-34"),
    ("lr=1e-08 loss=2.5", "lr=1e-07 loss=2.5"),
    ("p = 3.21e-09", "p = 8.4e-07"),
    ("[1.0e-08 1.0e+00]", "[1.0e-07 1.0e+00]"),
    ("loss 1.198 in 0.52 s", "loss 1.392 in 0.61 s"),
    ("took 0.52 s for 100 steps", "took 0.61 s for 101 steps"),
    ("time: 0.52s, loss: 0.50", "time: 0.52s, loss: 0.70"),
    ("elapsed 0.5 s loss 0.50", "elapsed 0.5 s loss 0.70"),
    ("Wall time: 5 ms, 3 items", "Wall time: 5 ms, 4 items"),
    (
        TQDM.format("100%", "██", "10/10", "00:01<00:00", "9.10it/s", "0.31"),
        TQDM.format("100%", "██", "10/10", "00:01<00:00", "9.10it/s", "0.45"),
    ),
    ("32/32 ━━━ 1s 3ms/step - loss: 0.3", "32/32 ━━━ 1s 3ms/step - loss: 0.4"),
    ("mean 0.53 min 0.1 max 0.9", "mean 0.71 min 0.1 max 0.9"),
    ("first 1.5 second 2.5", "first 1.7 second 2.5"),
    ("cpu result: 1.198", "cpu result: 1.392"),
    ("eta = 0.1", "eta = 0.3"),
    ("stopping time: 4.25", "stopping time: 5.5"),
    ("The ball lands in 5 s", "The ball lands in 6 s"),
    ("start date: 2020-03-01", "start date: 2020-03-02"),
    ("0 -2.1 2019-03-23 20:21:09", "0 -2.1 2019-03-23 20:27:24"),
    ("flops 100000000000000", "flops 140737488355328"),
    ("period: 2.01 s", "period: 2.84 s"),
    ("time of flight 1.43 s", "time of flight 1.75 s"),
    ("Wait 5 s between tries", "Wait 6 s between tries"),
    ("the trip lasts 3.5 hours", "the trip lasts 4.5 hours"),
    ("median survival time: 52.25", "median survival time: 48.75"),
    ("mean time 12.5", "mean time 14.5"),
    ("time step 0.01 s", "time step 0.02 s"),
    ("time to failure: 120 h", "time to failure: 150 h"),
    ("a 3 ms delay", "a 4 ms delay"),
    ("sampling rate 44100 samples/s", "sampling rate 48000 samples/s"),
    ("p-value 3.2e-14", "p-value 8.1e-13"),
    ("wrote [tmp]/model.pt", "wrote [tmp]/weights.pt"),
    ("speed 9.8 m/s", "speed 1.6 m/s"),
    ("3 days, 4:10:07", "3 days, 4:10:09"),
    ("peak on 2020-03-01", "peak on 2020-03-02"),
    ("2020-03-01 10:00:00", "2020-03-01 11:00:00"),
    ("0 2019-03-23 20:21:09  7.0", "0 2019-03-23 20:27:24  7.0"),
    ("Timestamp('2019-03-23 20:21:09')", "Timestamp('2019-03-23 20:27:24')"),
    ("mask 0xff00", "mask 0xff0f"),
    ("crc 0xdeadbeef", "crc 0xdeadbee0"),
    ("0x3ff0000000000000", "0x4000000000000000"),
    ("9e107d9d372bb6826bd81d3542a419d6", "e4d909c290d0fb1ca068ffaddf22cbd0"),
    ("CpuDevice(id=0)", "CpuDevice(id=1)"),
    ("<Adam object at 0x7f3a2c1d9e50>", "<SGD object at 0x7f3a2c1d9e50>"),
]


def difference(old, new, tolerance=1e-3):
    return changes([stream(old)], [stream(new)], tolerance)


def error(name, message, *traceback):
    return {"output_type": "error", "ename": name, "evalue": message, "traceback": list(traceback)}


@pytest.mark.parametrize(("old", "new"), SAME)
def test_noise_is_no_change(old, new):
    assert difference(old, new) is None
    assert difference(new, old) is None


@pytest.mark.parametrize(("old", "new"), SAME)
def test_noise_hides_no_change_beside_it(old, new):
    found = difference(f"{old}; score 1.198", f"{new}; score 1.392")
    assert "1.198" in found.old
    assert "1.392" in found.new


@pytest.mark.parametrize(("old", "new"), CHANGED)
def test_a_change_is_found(old, new):
    assert difference(old, new)
    assert difference(new, old)


DATES = [
    str,
    repr,
    lambda day: day.strftime("%B %d, %Y"),
    lambda day: day.strftime("%d/%m/%Y"),
    lambda day: repr((day - datetime.date(1970, 1, 1)).total_seconds() + 0.5),
]


def differ_on(old_day, old, new_day, new):
    runs = printed(old, date=str(old_day)), printed(new, date=str(new_day))
    return bool(compare(*runs, Rules()).differences)


@pytest.mark.parametrize("written", DATES)
def test_the_date_of_the_run_is_no_change(written):
    then, week = datetime.date(2024, 3, 1), datetime.timedelta(7)
    assert not differ_on(then, written(then), TODAY, written(TODAY))
    assert not differ_on("", written(then), TODAY, written(TODAY))
    assert not differ_on(then, written(then - week), TODAY, written(TODAY - week))
    assert differ_on(then, written(then - 30 * week), TODAY, written(TODAY))


@pytest.mark.parametrize("days_later", [0, 1, 3, 40, 400])
def test_a_recent_date_that_changed_is_a_change_on_any_day(days_later):
    old, new, rebuilt = (TODAY + datetime.timedelta(days) for days in (-12, -5, days_later))
    assert differ_on(TODAY, f"peak on {old}", rebuilt, f"peak on {new}")
    assert differ_on("", f"peak on {old}", "", f"peak on {new}")
    assert not differ_on(TODAY, f"peak on {old}", rebuilt, f"peak on  {old}")


def test_the_tolerance_decides():
    assert difference("1.198", "1.392", tolerance=0.2) is None
    assert difference("1.2345", "1.2346", tolerance=1e-6)
    assert difference("0.0", "1e-16", tolerance=0)
    assert difference("100", "101", tolerance=0.2)


def test_exceptions_count_without_their_tracebacks():
    old = [error("ValueError", "needs 3 rows", "lib.py line 10")]
    assert changes(old, [error("ValueError", "needs 3 rows", "core.py line 99")], 1e-3) is None
    assert changes(old, [error("TypeError", "needs 3 rows")], 1e-3).new == "TypeError: needs 3 rows"
    assert changes(old, [error("ValueError", "needs 4 rows")], 1e-3)
    assert changes(old, [], 1e-3).new == "(nothing)"


def test_on_standard_error_only_logged_results_count():
    def run(*logged):
        return [stream("a\n"), *(stream(text, "stderr") for text in logged), stream("b\n")]

    warning = "lib.py:{0}: UserWarning: slow\nby a factor of {0}\n  step({0})\n"
    quiet = [stream("a\nb\n")]
    assert changes(quiet, run(warning.format(1), "Building the font cache\n"), 1e-3) is None
    assert changes(run(warning.format(1)), run(warning.format(2)), 1e-3) is None
    assert changes(run("WARNING:absl:3 retries\n"), run("WARNING:absl:4 retries\n"), 1e-3) is None
    for changed in ("nan", "-inf", "[0.7, 0.9]"):
        assert changes(run("INFO loss 0.5\n"), run(f"INFO loss {changed}\n"), 1e-3)
    found = changes(run("INFO loss 1.198\n"), run(warning.format(1), "INFO loss 1.392\n"), 1e-3)
    assert (found.old, found.new) == ("INFO loss 1.198", "INFO loss 1.392")


@pytest.mark.parametrize(
    "record",
    [
        "INFO     loss {1}      lib.py :{0}",
        "2026-01-01 07:19:46.267 | INFO     | pkg.lib:go:{0} - loss {1}",
        "pkg.lib:{0} INFO loss {1}",
        "[lib:{0}] - DEBUG - warning threshold:{1}",
    ],
)
def test_a_log_records_line_number_does_not_count_and_its_message_does(record):
    def logged(line, value):
        return [stream(record.format(line, value), "stderr")]

    assert changes(logged(7, 3), logged(8, 3), 1e-3) is None
    assert changes(logged(7, 3), logged(8, 4), 1e-3)


def test_the_diff_marks_changes_only():
    old = "start at 0x7f3a2c1d9e50\ntook 1.5 s\nloss 1.198\nnorm 2.00001\nsteps 3\n"
    new = "start at 0x7f3a2c1d0000\nnew line\ntook 2.5 s\nloss 1.392\nnorm 2.00002\nsteps 3\n"
    assert difference(old, new).diff.split("\n") == [
        "  start at 0x7f3a2c1d0000",
        "+ new line",
        "  took 2.5 s",
        "- loss 1.198",
        "+ loss 1.392",
    ]


@pytest.mark.slow
def test_a_huge_output_gives_a_short_diff():
    old = "\n".join(f"step {step} loss 0.5" for step in range(20_000))
    assert len(difference(old, old.replace("0 loss 0.5", "0 loss 0.7")).diff) < 2000
    row = "1.5 " * 50_000
    found = difference(f"{row}1.198 {row}", f"{row}1.392 {row}")
    assert "1.198" in found.old
    assert "1.392" in found.new
    assert len(found.old) < 80
    assert len(found.diff) < 400
