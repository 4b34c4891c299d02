"""Makes Ctrl-C, SIGTERM and SIGHUP one KeyboardInterrupt, which is neither lost nor followed by another."""

import signal
import sys
from collections.abc import Callable

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGALRM")
_deferred: list[int] = []


def defer_interrupts() -> None:
    """Until `catch_interrupts`, or for good: a second Ctrl-C must not cut the last steps of a run short."""
    _handle_with(lambda number, _: _deferred.append(number))


def catch_interrupts() -> None:
    sys.unraisablehook = _interrupt_again
    _handle_with(_interrupt)
    if _deferred:
        _deferred.clear()
        _interrupt()


def _handle_with(handler: Callable[[int, object], None]) -> None:
    for name in _NAMES:
        number = getattr(signal, name, None)  # Windows lacks some.
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # As under nohup.
            signal.signal(number, handler)


def _interrupt(*_: object) -> None:
    defer_interrupts()
    raise KeyboardInterrupt


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finaliser or a callback of the garbage collector."""
    if lost.exc_type is KeyboardInterrupt:
        _handle_with(_interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.005)
    else:
        sys.__unraisablehook__(lost)
