"""The ways in which a build or a launch can end without a result."""


class CannotCheck(Exception):
    """Something other than a fault stands in the way: bad input, no device, a build error. Exit status 2."""


class BuildError(CannotCheck):
    """The compiler refused the program; the message is its log."""


class BuildLimit(BuildError):
    """The compiler used up its time or its memory, so no other way to build is tried."""


class Unsupported(CannotCheck):
    """The device lacks something that the kernel needs, so the kernel is skipped."""


class NeedsSimulator(Exception):
    """The kernel's work-items make different sub-group calls, which only Oclgrind can emulate."""


class Unfit(Exception):
    """This one case is past a limit of the device, and says nothing about the kernel."""


class Declined(Unfit):
    """A library does not take this case, as is its right."""


class Crash(Exception):
    """The launch killed the worker, or lost the device's context."""


class Hang(Exception):
    """The launch used up its time."""
