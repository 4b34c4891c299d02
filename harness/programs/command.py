"""Runs a command on a stand-in, and gives what the driver reports meanwhile."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import psutil

from pitchspec.device.errors import CannotCheck
from pitchspec.device.layer.resident import Message
from pitchspec.device.layer.supervisor import Supervisor

_POLL_SECONDS = 0.02
_GRACE_SECONDS = 3


class Command:
    """Its input and output are ours, unless `output` names another descriptor."""

    def __init__(self, words: Sequence[str], supervisor: Supervisor, output: int | None = None) -> None:
        self._supervisor = supervisor
        try:
            # Descriptors that the shell gave us are the command's. Our own are not inherited.
            environment = supervisor.environment(os.environ)
            self._process = subprocess.Popen(words, env=environment, stdout=output, close_fds=False)
        except OSError as error:
            raise CannotCheck(f"cannot run {words[0]}: {error.strerror}") from None

    def messages(self, deadline: float) -> Iterator[Message]:
        """Ends when the command has, and so has each process of its that uses OpenCL."""
        while time.monotonic() < deadline:
            has_ended = self._process.poll() is not None
            yield from self._supervisor.messages(0 if has_ended and not self._supervisor.servers else _POLL_SECONDS)
            if has_ended and self._supervisor.is_idle:
                return
        raise TimeoutError

    def stop(self) -> Iterator[Message]:
        """Ends its processes, politely at first."""
        with suppress(psutil.Error):
            own = psutil.Process(self._process.pid)
            processes = [own, *own.children(recursive=True)] if self._process.poll() is None else []
            for number in (signal.SIGTERM, signal.SIGKILL):
                for process in processes:
                    with suppress(psutil.Error):
                        process.send_signal(number)
                with suppress(TimeoutError, CannotCheck):
                    yield from self.messages(time.monotonic() + _GRACE_SECONDS)

    @property
    def failure(self) -> str:
        if not (status := self._process.returncode):
            return ""
        return (
            f"the command exited with status {status}"
            if status > 0
            else f"the command died: {signal.strsignal(-status)}"
        )
