"""Launches and builds that are queued: each gets its own outcome, whatever happens to those beside it."""

import os

import numpy as np
import pytest

from pitchspec.device.errors import BuildError, Crash, Hang
from pitchspec.device.launch import Buffer, Call, Launch, Program
from pitchspec.device.system.channel import Channel, Ticket
from pitchspec.device.worker.backend import Worker

PROGRAM = Program("""__kernel void k(volatile __global int* n) {
    while (n[1] == -1) {}
    n[n[1] == -2 ? 1 << 22 : 0] = n[1] == -3 ? (int)get_global_id(0) : 2 * n[1];
}""")
HANGS, CRASHES, RACES = -1, -2, -3


def doubling(number, program=PROGRAM):
    items = (2 if number == RACES else 1,)
    return Launch([Buffer(np.array([0, number], np.int32))], [Call(program, "k", [0], items, (1,))])


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def queued(worker, numbers):
    waits = [worker.enqueue(doubling(number), 0.3) for number in numbers]
    worker.flush()
    return waits


def doubled(wait):
    return wait().buffers[0][0]


@pytest.mark.parametrize("order", [range(5), range(4, -1, -1)])
def test_outcomes_can_be_asked_for_in_any_order(worker, order):
    waits = queued(worker, range(1, 6))
    assert [doubled(waits[place]) for place in order] == [2 * place + 2 for place in order]


@pytest.mark.parametrize(("number", "error"), [(CRASHES, Crash), (HANGS, Hang)])
def test_a_loss_is_blamed_on_its_own_launch_alone(worker, number, error):
    if worker.device.kind != "cpu" and error is Crash:
        pytest.skip("only a CPU has protected pages round its buffers")
    before, bad, after = queued(worker, [1, number, 3])
    assert doubled(before) == 2
    with pytest.raises(error):
        bad()
    assert doubled(after) == 6


def test_a_launch_that_jumps_the_queue_or_a_cancel_loses_nothing(worker):
    waits = queued(worker, range(1, 40)) + queued(worker, range(40, 80))
    assert worker.launch(doubling(100), 1).buffers[0][0] == 200
    worker.cancel()
    assert list(map(doubled, waits)) == list(range(2, 160, 2))


COUNTING = """
import functools, itertools, os, time
from pitchspec.device.system.channel import answer_each
from pitchspec.device.system.serving import serve

def answer(request, turns=itertools.count()):
    while not os.path.exists(request[0]):
        time.sleep(0.001)
    return next(turns)

serve(functools.partial(answer_each, answer))
"""


def test_a_request_that_is_waited_for_passes_slow_ones_that_were_sent_with_it(tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    channel = Channel("counting", lambda _: {**os.environ, "PYTHONPATH": str(tmp_path)})
    tickets = [Ticket((tmp_path / "go",), 60) for _ in range(4)]
    for ticket in tickets:
        channel.enqueue(ticket)
    channel.flush()
    try:
        assert channel.wait(tickets[-1], (tmp_path / "go").touch) == 1
        assert list(map(channel.wait, tickets)) == [0, 2, 3, 1]
    finally:
        channel.close()


def test_each_launch_has_its_own_reports(sanitizer):
    found = [wait().reports for wait in queued(sanitizer, [1, RACES, 3])]
    assert [[report.kind for report in reports] for reports in found] == [[], ["data_race"], []]


def test_a_build_that_fails_ahead_spoils_no_other(worker):
    wrong, right = Program("kernel void k(", cached=False), Program(f"{PROGRAM.text} ", cached=False)
    worker.build_ahead(wrong)
    worker.build_ahead(right)
    assert worker.launch(doubling(4, right), 1).buffers[0][0] == 8
    with pytest.raises(BuildError, match="error"):
        worker.build(wrong)


def test_a_launch_sees_nothing_of_an_earlier_one(worker):
    if worker.device.kind != "cpu":
        pytest.skip("only on a CPU is it known what lies after a buffer")
    program = Program("kernel void k(global int* a, global int* b) { a[0] += b[0] + a[100]; a[100] = 1000; }")

    def added(*numbers):
        buffers = [Buffer(np.array([number], np.int32)) for number in numbers]
        return worker.enqueue(Launch(buffers, [Call(program, "k", [0, 1], (1,), None)]), 5)

    outcomes = [wait().buffers for wait in (added(1, 2), added(10, 20))]
    assert [(first.tolist(), second) for first, second in outcomes] == [([3], None), ([30], None)]
