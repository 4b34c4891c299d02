"""The options of a benchdnn batch file, which hold for the descriptors after them."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ..errors import SpecError, unknown
from ..ops.post_ops import PostOp
from .descriptors import MAX_NUMBER, Descriptor
from .onednn import POST_OP_KINDS, Problem

DIRECTIONS = ("FWD_B", "FWD_D", "FWD_I", "BWD_D", "BWD_W", "BWD_WB")
IGNORED = ("--alg", "--skip-impl", "--allow-unimpl", "--mode", "--perf-template", "--verbose")
"""These steer benchdnn's run, and leave the problem as it is."""
OPTIONS = ("--mb", "--dir", "--cfg", "--attr", "--match", "--reset", "--batch", *IGNORED)

_SHORT_KINDS = {"brelu": "bounded_relu", "srelu": "soft_relu"}
_ATTRIBUTE = re.compile(r"(\w+)=(?:'([^']*)'|([^;']*))(?:;|$)")
_DECIMAL = re.compile(r"[+-]?([0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20})(e[+-]?[0-9]{1,2})?")
_PATTERN = re.compile(r'(\^?)((?:\.\*?|\[\w[\w-]*\]|[\w:/",=-])*)(\$?)')


@dataclass(frozen=True)
class Options:
    """What is in force at one point of a batch file."""

    batch: int = 0
    direction: str = "FWD_B"
    types: str = "f32"
    post_ops: tuple[PostOp, ...] = ()
    scaled: bool = False
    match: str = ""

    def after(self, word: str) -> "Options":
        """The options once `word`, such as `--mb=4`, is read."""
        key, equals, value = word.partition("=")
        key, value = key.lower(), value.strip('"')
        if key == "--reset" or re.fullmatch(r"-v[0-9]*", key):
            return Options() if key == "--reset" else self
        if key not in OPTIONS:
            raise _refused(unknown("option", key, OPTIONS))
        if not equals:
            raise _refused(f"{key} needs a value, written without spaces as {key}=VALUE")
        match key:
            case "--mb":
                if not re.fullmatch(r"[0-9]{1,10}", value) or int(value) > MAX_NUMBER:
                    raise _refused(f"--mb is {value!r}, not a whole number from 0 to {MAX_NUMBER}")
                return replace(self, batch=int(value))
            case "--dir":
                if value.upper() not in DIRECTIONS:
                    raise _refused(unknown("direction", value, DIRECTIONS))
                return replace(self, direction=value.upper())
            case "--cfg":
                if not re.fullmatch(r"((bf|[fsu])(8|16|32))+(_\w+)?", value.lower()):
                    raise _refused(f"--cfg is {value!r}, not element types such as f32 or u8s8u8s32")
                return replace(self, types=value.lower())
            case "--attr":
                return self._with_attributes(value.lower())
            case "--match":
                _wildcards(value)
                return replace(self, match=value)
        return self

    def _with_attributes(self, text: str) -> "Options":
        if _ATTRIBUTE.sub("", text):
            raise _refused(f"--attr is {text!r}, not settings such as post_ops='sum;relu'")
        settings = {name: quoted or bare for name, quoted, bare in _ATTRIBUTE.findall(text)}
        for name in settings:
            if name not in (known := ("post_ops", "oscale", "irmode")):
                raise _refused(unknown("attribute", name, known))
        post_ops = tuple(_post_op(entry) for entry in settings.get("post_ops", "").split(";") if entry)
        return replace(self, post_ops=post_ops, scaled=not settings.get("oscale", "none").startswith("none"))

    def problem(self, descriptor: Descriptor) -> Problem:
        """The problem that the descriptor stands for here, or a refusal that says why it is to be skipped."""
        if self.match and not fnmatchcase(descriptor.name, _wildcards(self.match)):
            raise _skipped(f"its name does not match {self.match}")
        if self.direction.startswith("BWD"):
            raise _skipped(f"{self.direction} is a backward pass, and only the forward one is specified")
        if self.types.partition("_")[0] != "f32":
            raise _skipped(f"the element types are {self.types}, and only f32 is specified")
        if self.scaled:
            raise _skipped("it has output scales, which are not specified")
        sized = replace(descriptor, batch=self.batch or descriptor.batch)
        return sized.problem(self.direction == "FWD_B", self.post_ops)


def _post_op(text: str) -> PostOp:
    """`sum[:scale]` or `function[:alpha[:beta[:scale]]]`."""
    kind, *numbers = text.split(":")
    kind = _SHORT_KINDS.get(kind, kind)
    if kind not in POST_OP_KINDS:
        raise _refused(unknown("post-op", kind, (*POST_OP_KINDS, *_SHORT_KINDS)))
    fields = ("scale",) if kind == "sum" else ("alpha", "beta", "scale")
    if len(numbers) > len(fields) or not all(map(_DECIMAL.fullmatch, numbers)):
        raise _refused(f"the post-op {text!r} must be {':'.join((kind, *fields))}, in decimals that may be left out")
    return PostOp(kind, **dict(zip(fields, map(float, numbers), strict=False)))


def _wildcards(pattern: str) -> str:
    """The shell pattern for a regular expression. Shell patterns cannot be made to backtrack without end."""
    match = _PATTERN.fullmatch(pattern)
    if not match:
        raise _refused(f"--match is {pattern!r}, but may hold only plain text, . and .*, [sets], ^ and $")
    return ("*" if not match[1] else "") + match[2].replace(".*", "*").replace(".", "?") + ("*" if not match[3] else "")


def _refused(reason: str) -> SpecError:
    return SpecError("benchdnn.options", reason)


def _skipped(reason: str) -> SpecError:
    return SpecError("benchdnn.problem", reason)
