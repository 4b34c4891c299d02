"""Makes Ctrl-C and SIGTERM one KeyboardInterrupt, which is neither lost nor followed by another."""

import signal
import sys

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)


def catch_interrupts() -> None:
    sys.unraisablehook = _interrupt_again
    for number in _SIGNALS:
        signal.signal(number, _interrupt)


def hold_interrupts() -> None:
    """For the last steps of a run, which a second Ctrl-C must not cut short."""
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)


def _interrupt(*_: object) -> None:
    hold_interrupts()
    raise KeyboardInterrupt


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finaliser or a callback of the garbage collector."""
    if lost.exc_type is KeyboardInterrupt:
        catch_interrupts()
        signal.setitimer(signal.ITIMER_REAL, 0.005)
    else:
        sys.__unraisablehook__(lost)
