"""The cases that the cache keeps between runs: counterexamples, and those that took a kernel's branches."""

from collections.abc import Sequence

from pitchspec.device.system import cache

from .tasks import Task

_MAX_SAVED = 8


def _key(task: Task, device: str | None) -> str:
    """Each device has its own, or what one finds would depend on whether another had run before it."""
    return f"{task.check.path.resolve()} {task.name.removeprefix(str(task.check.path))} {device}"


def saved_cases(task: Task, device: str | None, section: str = "counterexamples") -> list[str]:
    return (cache.recall(section, _key(task, device)) or b"").decode().splitlines()


def save_corpus(task: Task, device: str | None, lines: Sequence[str]) -> None:
    """Keeps the cases that took the kernel's branches."""
    cache.keep("corpus", _key(task, device), "\n".join(lines).encode())


def save_case(task: Task, device: str | None, line: str) -> None:
    newest_first = dict.fromkeys([line, *saved_cases(task, device)])
    cache.keep("counterexamples", _key(task, device), "\n".join([*newest_first][:_MAX_SAVED]).encode())
