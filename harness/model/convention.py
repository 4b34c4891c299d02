"""A convention is how a family of hosts treats its kernel files: their macros, arguments and habits."""

from collections.abc import Mapping

from pitchspec.device.build.tensor_macros import Constants

from .contract import Format
from .dispatch import Binding
from .plan import Plan


class Convention:
    """The plain convention. A subclass overrides what differs."""

    options: tuple[str, ...] = ()
    """The compiler's options."""
    features: frozenset[str] = frozenset()
    """Which every kernel has, without its header listing them."""

    def habits(self, formats: Mapping[str, Format]) -> Mapping[str, str]:
        """Defaults for the header keys by which results are judged, such as `rounding`."""
        return {}

    def constants(self, plan: Plan) -> Constants:
        """Macros to add to ours. It may not read `plan.constants`, which is being made."""
        return {}

    def own_macros(self, plan: Plan) -> Constants:
        """The macros that the source gets in place of ours, if the convention overrides this."""
        raise NotImplementedError

    def spelt(self, number: float) -> str | None:
        """The text that the host writes for a real parameter in a define. None if that is exact."""
        return None

    def arguments(self, plan: Plan) -> tuple[Binding, ...] | None:
        """Gives the arguments of a kernel with no `arguments` line. None stands for the case's operands, in order."""
        return None

    @property
    def has_own_macros(self) -> bool:
        return type(self).own_macros is not Convention.own_macros
