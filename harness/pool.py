"""Carries orders out in several processes, none of which outlives the run."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import cache

import psutil

from .result import Result
from .search.launcher import Workers
from .verdict import Order

_workers = cache(Workers)


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt means.
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _carry_out(order: Order, result: Result) -> Result:
    kernel = order.task.check.kernels()[order.task.variant]
    order.carry_out(kernel, _workers(order.device), result, lambda: None)
    return result


def in_parallel(
    blanks: Sequence[Result], order_for: Callable[[int], Order], jobs: int
) -> Generator[tuple[int, Result], None, None]:
    """Each result with its place, as it comes in. An order is made when a process is free, and so knows the time."""
    ours_before = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    waiting, retried = list(range(len(blanks)))[::-1], set()
    running: dict[Future[Result], tuple[int, ProcessPoolExecutor]] = {}
    # A pool for each process, so that one that is killed takes only its own order with it.
    free = [ProcessPoolExecutor(1, context, _settle_in) for _ in range(min(jobs, len(blanks)))]
    try:
        while waiting or running:
            while waiting and free:
                place, pool = waiting.pop(), free.pop()
                running[pool.submit(_carry_out, order_for(place), blanks[place])] = place, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                place, pool = running.pop(future)
                broken = isinstance(future.exception(), BrokenProcessPool)
                free.append(ProcessPoolExecutor(1, context, _settle_in) if broken else pool)
                if broken and place not in retried:
                    retried.add(place)
                    waiting.append(place)
                    continue
                blanks[place].reason = "its process was killed twice; is the machine out of memory?"
                yield place, blanks[place] if broken else future.result()
    finally:
        children = set(multiprocessing.active_children()) - ours_before
        device_workers = [worker for child in children for worker in psutil.Process(child.pid).children()]
        for child in children:
            child.kill()
        for pool in [*free, *(pool for _, pool in running.values())]:
            pool.shutdown(cancel_futures=True)
        psutil.wait_procs(device_workers, timeout=2)
