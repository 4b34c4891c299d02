"""Tells a header's line from a comment that merely begins with the same word, by the look of its value."""

import re
from contextlib import suppress
from difflib import get_close_matches

from pitchspec.harness.model.case import DATA_KINDS
from pitchspec.harness.model.expression import ExpressionError, parse_list
from pitchspec.harness.model.storage import VIEW_KINDS
from pitchspec.harness.ops import BUILT_IN
from pitchspec.reference.elements import ROUNDINGS, element_type
from pitchspec.reference.errors import SpecError
from pitchspec.reference.layouts.names import find_layout

_WORDS = {
    "convention": ["plain", "cldnn", "openvino"],
    "input_padding": ["any", "zero"],
    "input_tail": ["any", "zero"],
    "output_tail": ["any", "zero", "untouched"],
    "rounding": [*ROUNDINGS],
    "float_rounding": [*ROUNDINGS],
    "accumulator": ["f16", "f32", "f64"],
    "nan_policy": ["any", "propagate"],
    "operation_order": ["any", "as_written"],
    "index_bits": ["32", "64"],
    "data": [*DATA_KINDS],
    "features": [feature for op in BUILT_IN.values() for feature in op.features],
    "tensor_views": [*VIEW_KINDS, "none"],
}
_OPERAND = r"(input\d+|output\d*|weights|bias(es)?|mean)"
_PAIR = r"\w+=(\(.*\)|[^\s=]+)"
_PATTERNS = {
    **dict.fromkeys(("op_parameters", "layouts", "dtypes"), rf"{_PAIR}([ ,]+{_PAIR})*"),
    "defines": rf"((?-i:[A-Z_][A-Z\d_]+)|{_PAIR})([ ,]+((?-i:[A-Z_][A-Z\d_]+)|{_PAIR}))*",
    "options": r"""["']?(-[DIU] ?\S|-cl-|-[a-z][\w-]*( -|=|$)).*""",
    "tolerance": r"[1-9]\d*(\.\d*)?(e\+?\d)?",
    "sub_group_size": r"\d+",
    "include": r"""("[^"]*"|[^\s"<]+)(, ?("[^"]*"|[^\s"<]+))*(?<!\.h)(?<!\.cl)(?<!\.h")(?<!\w\.)""",
    "like": r"\w+_\w+|convolution|reorder|unpack",
    "arguments": r"(?!.*\w \w).*\b(input\d+|(?-i:OUTPUT_)).*",
    "in_place": rf"\w+=(none\|)?{_OPERAND}\b.*",
    "scratch_buffers": r"\w+=\w+ ?\(.*",
    "image_operands": rf"({_OPERAND}[ ,]+)*({_OPERAND}|\w+=\(.*)",
    "operand_shapes": r"\w+=\(.*",
    "host_rules": r"(?!see )[^:]+\.py(:\w+)?",
    "op": r"(?!see )[^:]+\.py(:\w+)?",
}
_ENGLISH = re.compile(
    r"(^| )(an?|the|is|are|be|if|of|to|for|in|by|with|when|and|or|not?|none|yes|may|must|see)[,.]?( |$)", re.IGNORECASE
)
_EXPRESSIONS = ("global_size", "local_size", "precondition")
_MACRO = re.compile(rf"[A-Z][A-Z\d_]*|(?i:({_OPERAND}|filter)_\w+)")


def is_value_of(key: str, text: str, code: str = "") -> bool:
    """Whether the text plainly gives the key a value. `code` is the file without its comments."""
    text = re.sub(r" ?([=|+]) ?", r"\1", " ".join(text.split()))[:1000].rstrip("\\&|,; ")
    if key in _WORDS:
        readings = [text.lower()], re.split(r"[ ,+|]+", re.sub(r"\w+=", "", text.lower()))
        return any(all(get_close_matches(word, _WORDS[key], 1, 0.85) for word in words) for words in readings)
    if key in _EXPRESSIONS:
        return all(map(_is_over_macros, text.split(";")))
    if key in ("zeroed_buffers", "unconfirmed_guesses"):
        return bool(re.fullmatch(r"\w+([ ,]+\w+)*", text)) and not is_sentence(text)
    if key == "entry":
        return all(re.search(rf"(\bKERNEL\s*\(\s*|kernel\s+void\s+){re.escape(n)}\b", code) for n in _names(text))
    return bool(re.fullmatch(_PATTERNS[key], text, re.IGNORECASE)) or (key == "op" and _is_op(text.lower()))


def is_formats(text: str) -> bool:
    """Whether the text is pairs such as `input0=bfyx|byxf output=f16`."""
    pairs = [item.partition("=") for item in re.split(r"[\s,]+", re.sub(r"\s*([=|])\s*", r"\1", text.strip(", ")))]
    is_pairs = all(name.isidentifier() and value for name, _, value in pairs)
    return is_pairs and any(_is_format(word) for _, _, value in pairs for word in value.split("|"))


def is_sentence(text: str) -> bool:
    """Whether the text has one of the small words of English, or three plain words in a row."""
    return bool(_ENGLISH.search(text) or re.search(r"(^| )[A-Za-z]+ [A-Za-z]+ [A-Za-z]+[,.]?( |$)", text))


def _names(text: str) -> list[str]:
    return [name.strip() or " " for name in text.split(";")]


def _is_over_macros(text: str) -> bool:
    with suppress(ExpressionError):
        return all(_MACRO.fullmatch(name) for each in parse_list(text) for name in each.names)
    return False


def _is_format(word: str) -> bool:
    """A short word, such as `x` or `ab`, is more often a variable than a layout."""
    with suppress(SpecError):
        return bool(element_type(word.lower())) and not word.isalpha()
    for weights in (False, True):
        with suppress(SpecError):
            return len(word) > 3 and bool(find_layout(word, weights=weights))
    return False


def _is_op(name: str) -> bool:
    from pitchspec.harness.ops.standard import standard_op  # Only now, since declaring them all takes a moment.

    return name in BUILT_IN or bool(standard_op(name.removeprefix("onnx.")))
