"""Runs a command again, up to the launch that a case line names."""

import math
from collections.abc import Sequence

from pitchspec.device.errors import CannotCheck
from pitchspec.device.layer.executor import Enqueued
from pitchspec.device.layer.stand_in import DEFAULT, find_gpu
from pitchspec.device.layer.supervisor import Supervisor
from pitchspec.harness.model.case import Case

from .command import Command


def captured(case: Case, words: Sequence[str], gpu: str | None) -> Enqueued:
    """The command runs to its end, so that it leaves nothing half done. Its output goes to standard error."""
    kernel, key, number = map(dict(case.settings).get, ("kernel", "key", "number"))
    if not (kernel and key and isinstance(number, int)):
        raise CannotCheck("the case is a mistake of the host's, so there is no launch to export")
    if not words:
        raise CannotCheck("the case is a program's; add its command after --")
    with Supervisor(find_gpu(gpu or DEFAULT), (str(kernel), str(key), number)) as supervisor:
        command = Command(words, supervisor, output=2)
        try:
            launches = [each for each in command.messages(math.inf) if isinstance(each, Enqueued)]
        finally:
            list(command.stop())
    if not launches:
        raise CannotCheck(
            f"this time the command made no such launch of {kernel}; is it the same, with the same --gpu?"
        )
    return launches[0]
