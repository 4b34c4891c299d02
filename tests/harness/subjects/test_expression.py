import ctypes
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pitchspec.harness import check
from pitchspec.harness.model.expression import MAX_DEPTH, MAX_LENGTH, MAX_NESTING, ExpressionError, parse, parse_list

OPERATORS = ["||", "&&", "|", "^", "&", "==", "!=", "<", "<=", ">", ">=", "<<", ">>", "+", "-", "*", "/", "%"]
NAMES = {"A": -7, "B": 3, "C": 0, "D": 41}


def random_text(random, depth):
    """Brackets fall at random, so that precedence and associativity decide the value."""
    kind = random.integers(12) if depth else -1
    if kind < 1:
        return str(random.choice([*NAMES, "1", "2", "5", "0x1F", "010"]))
    a, b, c = (random_text(random, depth - 1) for _ in range(3))
    if kind < 4:
        return [f"({a})", f"{random.choice(list('-+!~'))} {a}", f"{a} ? {b} : {c}"][kind - 1]
    return f"{a} {random.choice(OPERATORS)} {b}"


def test_values_are_those_that_a_c_compiler_gives(tmp_path):
    random, values = np.random.default_rng(0), {}
    while len(values) < 1500:
        text = random_text(random, 3)
        try:
            # A shift of an int, which a comparison gives, is undefined in C from 32 bits on.
            if all(abs(part(NAMES)) < 2**31 for part in parts(parse(text))):
                values[text] = parse(text)(NAMES)
        except ExpressionError:
            continue
    assert len(set(values.values())) > 50
    defines = "".join(f"#define {name} ({value})\n" for name, value in NAMES.items())
    claims = "".join(f"#if ({text}) != ({value})\n#error {text}\n#endif\n" for text, value in values.items())
    (tmp_path / "k.cl").write_text(f"""// op: reorder
        // arguments: input0, output
        // global_size: INPUT0_LENGTH
        {defines}{claims}
        __kernel void k(__global uint* a, __global uint* b) {{ b[get_global_id(0)] = a[get_global_id(0)]; }}""")
    assert check(tmp_path / "k.cl", case="v1 reorder")


def parts(expression):
    yield expression
    if expression.symbol in ("<<", ">>") and expression.operands[1](NAMES) > 30:
        raise ExpressionError
    for operand in expression.operands:
        yield from parts(operand)


@given(st.integers(-1000, 1000), st.integers(-50, 50).filter(bool))
def test_division_truncates_like_the_c_library(a, b):
    class Quotient(ctypes.Structure):
        _fields_ = (("quot", ctypes.c_int), ("rem", ctypes.c_int))

    divide = ctypes.CDLL(None).div
    divide.restype = Quotient
    expected = divide(a, b)
    assert [part({"A": a, "B": b}) for part in parse_list("A / B, A % B")] == [expected.quot, expected.rem]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("ceil_div(17, 8)", 3),
        ("ALIGN(17, 8)", 24),
        ("min(3, 4) * max(3, 4)", 12),
        ("(int) 7u / (size_t)2UL", 3),
        ("0 && 1 / 0", 0),
        ("1 || 1 / 0", 1),
        ("1 ? 2 : 1 / 0", 2),
        ("1\u00a0+\t1", 2),
    ],
)
def test_functions_casts_and_short_circuits(text, value):
    assert parse(text)({}) == value


def test_a_real_number_is_compared_as_it_is():
    assert [part({"M": 0.5}) for part in parse_list("M == 0, M > 0, !M")] == [0, 1, 0]
    assert parse("M <= 0").shortfall({"M": 0.5}) > 0
    with pytest.raises(ExpressionError, match="only be compared"):
        parse("M * 2")({"M": 0.5})


@pytest.mark.parametrize(
    "text",
    ["", "1 +", "(1", "1 2", "08", "1.5", "A = 1", "--A", "A ** 2", "A[0]", "A.b", "f(1, 2)", "__import__('os')", "٣"],
)
def test_what_is_no_expression_is_refused(text):
    with pytest.raises(ExpressionError):
        parse(text)


@pytest.mark.parametrize("text", ["1 / 0", "1 % 0", "1 << 64", "1 << -1", "0x7FFFFFFFFFFFFFFF + 1", "1 << 63"])
def test_what_has_no_value_is_refused(text):
    with pytest.raises(ExpressionError):
        parse(text)({})


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda n: "(" * n + "1" + ")" * n, MAX_NESTING),
        (lambda n: "!" * n + "1", MAX_NESTING),
        (lambda n: "1 ? 1 : " * n + "1", MAX_NESTING),
        (lambda n: "1" + "*1" * n, MAX_DEPTH - 1),
        (lambda n: "1".ljust(n), MAX_LENGTH),
    ],
)
def test_limits(make, most):
    assert parse(make(most))({}) == 1
    assert re.search(r"\d", str(parse(make(most))))
    with pytest.raises(ExpressionError, match="limit"):
        parse(make(most + 1))


@given(st.lists(st.sampled_from([*OPERATORS, *NAMES, *"()?:,!~1", "min", "int"]) | st.text(max_size=2), max_size=12))
def test_any_text_has_a_value_or_is_refused(tokens):
    try:
        values = [expression(NAMES) for expression in parse_list(" ".join(tokens))]
    except ExpressionError as error:
        assert str(error)
    else:
        assert all(type(value) is int for value in values)


@given(st.integers(0, 2**32))
def test_printing_keeps_the_value_and_shortfall_is_zero_just_when_it_holds(seed):
    expression = parse(random_text(np.random.default_rng(seed), 3))
    try:
        value = expression(NAMES)
    except ExpressionError:
        return
    assert parse(str(expression))(NAMES) == value
    assert (expression.shortfall(NAMES) == 0) == bool(value)
