"""The benchmarks' own arithmetic and checks, on which every published figure rests."""

import subprocess
import sys

import pytest

from benchmarks.harness import ROOT
from benchmarks.harness.figures import Target, table
from benchmarks.harness.rows import check, classified, review

MEASURE_AN_ORPHAN = """
import sys
from benchmarks.harness import ROOT
from benchmarks.harness.isolation import is_isolated, start_again_isolated
from benchmarks.harness.measuring import measure
if not is_isolated():
    start_again_isolated()
orphan = "import os, time\\nif not os.fork():\\n  while time.process_time() < 0.3: pass"
print(measure([sys.executable, "-S", "-c", orphan], ROOT).cpu)
"""


def test_a_process_that_outlives_its_parent_is_counted():
    ran = subprocess.run([sys.executable, "-c", MEASURE_AN_ORPHAN], cwd=ROOT, capture_output=True, text=True)
    if ran.stderr.startswith("The benchmarks need Linux"):
        pytest.skip(ran.stderr)
    assert ran.returncode == 0, ran.stderr
    assert float(ran.stdout) >= 0.3


def records(*numbers):
    return [{"payload": review(number), "result": classified(review(number))} for number in numbers]


@pytest.mark.parametrize(
    "last",
    [
        [],
        records(1),
        records(2, 2),
        [records(2)[0] | {"result": None}],
        [records(2)[0] | {"payload": {"id": "r2"}}],
    ],
    ids=["missing", "another's", "repeated", "wrong result", "changed row"],
)
def test_an_output_is_refused_unless_each_row_has_its_one_right_record(last):
    check(records(2, 0, 1), 3, classified)
    with pytest.raises(AssertionError):
        check(records(0, 1) + last, 3, classified)


def test_a_target_is_judged_by_its_bound():
    targets = [Target("CPU", 0.51, "x", at_most=0.5), Target("Full", 95.0, "%", at_least=95)]
    assert table([target.cells() for target in targets]).splitlines()[2:] == [
        "| CPU | 0.510x | at most 0.5x | **missed** |",
        "| Full | 95.0% | at least 95% | met |",
    ]
