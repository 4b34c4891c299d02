"""What Linux says that a process is doing, by which a deadlock is told from a busy machine or a slow disk."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

_AT_REST = b"SIZX"
"""The states of a thread that does not want a processor, wait for a disk, or lie stopped."""


def is_asleep(process: psutil.Process) -> bool:
    """Whether every thread of the process waits for an event."""
    with suppress(OSError):  # A thread that has just ended was not asleep.
        threads = Path(f"/proc/{process.pid}/task").iterdir()
        return all((thread / "stat").read_bytes().rpartition(b") ")[2][:1] in _AT_REST for thread in threads)
    return False


def processor_seconds(processes: list[psutil.Process]) -> float:
    """The time that these processes have used, with that of their children that have ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def started_by(leader: psutil.Process) -> list[psutil.Process]:
    """The living subprocesses of a session's leader, with those that have left its session or lost their parent."""
    found = []
    for process in {*leader.children(recursive=True), *_session_of(leader.pid)}:
        with suppress(psutil.Error):
            found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def _session_of(leader: int) -> list[psutil.Process]:
    """The processes that a session's leader has started, however deep. Ninja gives each a group of its own."""
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid != leader and os.getsid(pid) == leader:
                found.append(psutil.Process(pid))
    return found


def end_session(leader: int) -> None:
    """Kill all of a session but its leader, and whatever those start meanwhile."""
    killed: set[psutil.Process] = set()
    while living := set(_session_of(leader)) - killed:
        for process in living:
            with suppress(psutil.Error):
                process.kill()
        killed |= living
