"""benchdnn's post-ops: in today's `--attr-post-ops=sum+relu`, and in the first `--attr=post_ops='sum;relu'`."""

import re
from typing import NamedTuple

from ..errors import SpecError, unknown
from ..ops.post_ops import PostOp
from .onednn import POST_OP_KINDS

_SHORT_KINDS = {"brelu": "bounded_relu", "srelu": "soft_relu"}
_UNSPECIFIED = (
    *("dw", "prelu", "clip", "clip_v2", "exp", "gelu", "gelu_erf", "gelu_tanh", "hardsigmoid", "hardswish", "log"),
    *("logsigmoid", "mish", "pow", "round", "swish", "add", "sub", "mul", "div", "min", "max", "select"),
    *("eq", "ne", "ge", "gt", "le", "lt"),
)
_SPELLING = re.compile(r"(?:eltwise_|binary_)?(\w*?)(?:_dst|_use_dst_for_bwd)?")
"""Forwards, the forms that keep their result for the backward pass are the plain ones."""
_SETTING = re.compile(r"(\w+)=(?:'([^']*)'|([^;']*))(?:;|$)")
_DECIMAL = re.compile(r"[+-]?([0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20})(e[+-]?[0-9]{1,2})?f?")


class Attributes(NamedTuple):
    post_ops: tuple[PostOp, ...] = ()
    unspecified: str = ""
    """Why a problem with them is skipped."""


def read_first_form(text: str) -> Attributes:
    if _SETTING.sub("", text):
        raise _refused(f"--attr is {text!r}, not settings such as post_ops='sum;relu'")
    settings = {name: quoted or bare for name, quoted, bare in _SETTING.findall(text)}
    for name in settings:
        if name not in (known := ("post_ops", "oscale", "irmode")):
            raise _refused(unknown("attribute", name, known))
    found = _gathered(settings.get("post_ops", "").split(";"), today=False)
    is_scaled = not settings.get("oscale", "none").startswith("none")
    return Attributes((), "it has output scales, which are not specified") if is_scaled else found


def read_post_ops(text: str) -> Attributes:
    return _gathered(re.split("[+;]", text.strip("'")), today=True)


def _gathered(entries: list[str], today: bool) -> Attributes:
    found = {entry: _post_op(entry, today) for entry in entries if entry}
    for entry, post_op in found.items():
        if post_op is None:
            return Attributes((), f"its post-op {entry} is not specified")
    return Attributes(tuple(post_op for entry in entries if (post_op := found.get(entry))))


def _post_op(text: str, today: bool) -> PostOp | None:
    """`sum[:scale]` or `function[:alpha[:beta[:scale]]]`. None for one that benchdnn has and we do not."""
    word, *numbers = text.split(":")
    kind = spelt[1] if (spelt := _SPELLING.fullmatch(word)) else word
    kind = _SHORT_KINDS.get(kind, kind)
    if kind not in (*POST_OP_KINDS, *_UNSPECIFIED):
        raise _refused(unknown("post-op", word, (*POST_OP_KINDS, *_SHORT_KINDS, *_UNSPECIFIED)))
    if kind not in (*POST_OP_KINDS, "clip", "clip_v2"):
        return None
    if today and kind == "sum" and numbers[1:]:  # A zero point and a type follow the scale.
        return _post_op(f"sum:{numbers[0]}", today) if numbers[1:] in (["0"], ["0", "f32"]) else None
    fields = ("scale",) if kind == "sum" else ("alpha", "beta", "scale")
    if len(numbers) > len(fields) or not all(map(_DECIMAL.fullmatch, numbers)):
        raise _refused(f"the post-op {text!r} must be {':'.join((kind, *fields))}, in decimals that may be left out")
    found = PostOp(kind, **{field: float(number.rstrip("f")) for field, number in zip(fields, numbers, strict=False)})
    if kind.startswith("clip"):
        return PostOp("bounded_relu", found.scale, found.beta) if found.alpha == 0 <= found.beta else None
    # Today, a negative number's root is NaN and no longer 0, and soft_relu is scaled by its alpha.
    return None if today and (kind == "sqrt" or (kind == "soft_relu" and found.alpha != 1)) else found


def _refused(reason: str) -> SpecError:
    return SpecError("benchdnn.options", reason)
