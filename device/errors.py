"""The ways in which a build or a launch can end without a result."""


class CannotCheck(Exception):
    """Something other than a fault stands in the way: bad input, no device, a build error. Exit status 2."""


class BuildError(CannotCheck):
    """The compiler refused the program; the message is its log."""


class BadOption(BuildError):
    """The compiler has no such option."""


class BuildLimit(BuildError):
    """The compiler used up its time or its memory, so no other way to build is tried."""


class Unsupported(CannotCheck):
    """The device lacks something that the kernel needs, or a library something that its routine calls."""


class NothingToCheck(CannotCheck):
    """No kernel is on trial in any of the cases, so the check is skipped, and no fault can hide behind that."""


class Unfit(Exception):
    """This one case is past a limit of the device, and says nothing about the kernel."""


class BadArgument(Unfit):
    """A kernel's parameter does not take the argument that it is given."""


class Declined(Unfit):
    """A library does not take this case, as is its right, or takes it only on a GPU."""


class Crash(Exception):
    """The launch killed the worker, or lost the device's context."""

    def __init__(self, message: str, place: str = "", aborted: bool = False) -> None:
        """A process that `aborted` ended itself. `place` is the line that it named, which tells two crashes apart."""
        super().__init__(message)
        self.place, self.aborted = place, aborted


class Hang(Exception):
    """The launch used up its time."""


class Killed(Exception):
    """A child process was ended from outside, which is no fault of what it was running."""
