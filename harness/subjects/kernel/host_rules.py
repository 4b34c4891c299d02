"""Host rules in a user's Python: a function from a case to its launches, or to None for a case that is not taken."""

import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.dispatch import Binding, Dispatch, Members
from pitchspec.harness.model.expression import Expression, ExpressionError
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.subjects.header.variants import check_define
from pitchspec.harness.user_code.blame import blaming, file_of
from pitchspec.harness.user_code.files import value_in_file
from pitchspec.reference.errors import unknown

from .arguments import read_argument

_KEYS = ("entry", "defines", "arguments", "global_size", "local_size")

Rules = Callable[[Mapping[str, Any]], Any]


def rules_in_file(text: str, folder: Path) -> Rules:
    found: Rules | None = value_in_file(text, folder, "function", _is_own_function, "write `def launches(case):`")
    if found is None:
        raise CannotCheck("expected FILE.py or FILE.py:NAME")
    return found


def _is_own_function(value: object, module: ModuleType) -> bool:
    return inspect.isfunction(value) and value.__module__ == module.__name__ and not value.__name__.startswith("_")


def launches_of(rules: Rules, origin: str, plan: Plan, default: Callable[[], Dispatch]) -> list[Dispatch] | None:
    """Gives the launches of the user's rules. What a launch leaves out is as in `default`."""
    macros = {name: value for name, value in plan.constants.items() if isinstance(value, int | float)}
    with blaming(file_of(rules), origin):
        returned = rules({**macros, **plan.values, **plan.tensors})
    if returned is None:
        return None
    try:
        launches = returned if isinstance(returned, list | tuple) else [returned]
        return [_dispatch(launch, plan, default()) for launch in launches]
    except (CannotCheck, ExpressionError) as error:
        raise CannotCheck(f"{origin}: {error}") from None


def _dispatch(launch: object, plan: Plan, default: Dispatch) -> Dispatch:
    if not isinstance(launch, dict):
        raise CannotCheck(f"it must return a dict, a list of dicts or None, not {type(launch).__name__}")
    if strange := launch.keys() - set(_KEYS):
        raise CannotCheck(unknown("key", str(min(strange, key=str)), _KEYS))
    global_size = _extents(launch.get("global_size", default.global_size))
    local = launch.get("local_size", default.local_size)
    local_size = None if local is None else _extents(local)
    if local_size and len(local_size) != len(global_size):
        raise CannotCheck(f"global_size has {len(global_size)} axes, but local_size {len(local_size)}")
    arguments, entry = launch.get("arguments"), launch.get("entry", default.entry)
    if not isinstance(arguments, list | tuple | None) or not isinstance(entry, str | None):
        raise CannotCheck("`arguments` is a list, and `entry` a name")
    buffers = [*plan.contract.formats, *plan.contract.scratch]
    bindings = tuple(_binding(item, plan, buffers) for item in arguments) if arguments else default.arguments
    return Dispatch(entry, bindings, global_size, local_size, _defines(launch.get("defines", {})))


def _extents(given: object) -> tuple[int, ...]:
    extents: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not (1 <= len(extents) <= 3 and all(isinstance(extent, numbers.Integral) for extent in extents)):
        raise CannotCheck(f"a global or a local size is one to three whole numbers, not {str(given)[:60]}")
    return tuple(map(int, extents))


def _number(value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise CannotCheck(f"{str(value)[:60]} is no number")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def _binding(item: object, plan: Plan, buffers: Sequence[str]) -> Binding:
    if item is None:
        return Binding(None)
    if isinstance(item, list | tuple):
        return Binding(Members(tuple(map(_number, item))))
    if not isinstance(item, str):
        return Binding(_number(item))
    binding = read_argument(item, buffers).resolved(lambda value: value.renamed(lambda name: Expression(name.upper())))
    for name in (name for value in binding.expressions for name in value.names if name not in plan.constants):
        raise CannotCheck(unknown("argument", name.lower(), buffers))
    return binding


def _defines(given: object) -> dict[str, str]:
    if not isinstance(given, dict):
        raise CannotCheck("`defines` is a dict")
    for name, value in given.items():
        check_define(str(name), [str(value)])
    # As text each is compiled in, as a host's -D would have it.
    return {str(name): str(int(value) if isinstance(value, bool) else value) for name, value in given.items()}
