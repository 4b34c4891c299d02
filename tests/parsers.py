"""Any text gives each of our parsers a result or a clear error. Run as a script, this fuzzes one for a long time:

python tests/parsers.py header 600
"""

import random
import re
import sys
import tempfile
import time
from pathlib import Path

from pitchspec.harness import CannotCheck, Case, Check
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.expression import ExpressionError, parse
from pitchspec.harness.networks.benchdnn import cases_of, read_problems
from pitchspec.harness.runs.known import read_pins
from pitchspec.harness.subjects.header.keys import KEYS
from pitchspec.reference import SpecError

TESTS = Path(__file__).parent
CLEAR_ERRORS = (CannotCheck, SpecError, ExpressionError)
ODDITIES = [
    *"()[]{}|=,;:?#*/\\\"'%-+.!~^&<>$@ \t\n\r\0\ufeff\u00a0\u2028é²٣",
    *("", "0", "-1", "nan", "inf", "1e999", "0x", "09", "2147483648", "9" * 30, "9" * 5000, "(" * 300, "-" * 2000),
    *("<<", "&&", "//", "/*", "*/", "none", "any", "..", "input0", "output", "min(", "1/0"),
]
LINES = (TESTS / "harness/case_lines_v1.txt").read_text().splitlines()[:200]
KERNELS = [path for path in sorted((TESTS / "kernels").glob("*/*.cl")) if path.parent.name != "language"]


def _header(text, folder):
    (folder / "k.cl").write_text(f"{text}\n__kernel void k(__global float* input0, __global float* output) {{}}")
    for kernel in Check(path=folder / "k.cl").kernels()[:2]:
        space = CaseSpace(kernel)
        if (plan := space.plan(space.defaults)) and not space.broken(plan):
            assert plan.dispatches is not None and plan.macros is not None


def _expression(text, folder):
    expression = parse(text)
    for value in (0, 1, 7, 2**31):
        names = dict.fromkeys(expression.names, value)
        assert expression(names) == parse(str(expression))(names)


def _case_line(text, folder):
    case = Case.parse(text)
    assert str(Case.parse(str(case))) == str(case)
    for space in (space for space in SPACES if space.names_variant(case)):
        assert space.read(case).tensors


def _known_failures(text, folder):
    (folder / "known.txt").write_text(text)
    for pin in read_pins(folder / "known.txt"):
        assert pin.matches(SPACES[0]) in (True, False)


def _batch(text, folder):
    (folder / "a.batch").write_text(text)
    problems, _ = read_problems([], [folder / "a.batch"])
    assert len(cases_of(problems)) <= 2 * len(problems)


SPACES = [CaseSpace(Check(path=TESTS / f"kernels/first/{name}.cl").kernels()[0]) for name in ("k01", "k02", "k12")]
DRAWN = [str(space.case(next(Generator(space).plans(str(n), [2000])))) for space in SPACES for n in range(8)]
PARSERS = {
    "header": (
        _header,
        ["\n".join(re.findall(r"^// \w+:.*", path.read_text(), re.MULTILINE)) for path in KERNELS]
        + [f"// op: add\n// global_size: 1\n// {key}: {about}" for key, about in KEYS.items()],
    ),
    "expression": (
        _expression,
        ["align(N, 16) / 4 + (M > 2 ? M % 3 : -1)", "A && !B || min(A, 0x10) << 2 >= ceil_div(B, A)", "~A ^ 7u & B"],
    ),
    "case line": (_case_line, [*LINES, *DRAWN * 8]),
    "known failures": (
        _known_failures,
        [f"# a title\nk01.cl: {line}\n\nreplay: pitchspec check k.cl --case '{line}'  # why" for line in DRAWN],
    ),
    "batch file": (
        _batch,
        [
            'mb1ic3ih224oc32oh112kh3sh2ph1n"conv1*2"\ng32mb1ic32ih12oc32oh12kh3ph1dh1',
            "--reset --mb=2 --dir=FWD_B --cfg=f32 --match=con.* --skip-impl=ref\nic4iw9oc8kw3 # a remark",
            "--attr=post_ops='sum;relu' --alg=direct --batch=a.batch ic16ih7iw5oc16kh1kw1_nname",
        ],
    ),
}


def mangled(samples, chooser):
    """Gives a sample with a few pieces dropped, repeated, or replaced by oddities or by pieces of other samples."""
    pieces, others = (re.findall(r"[A-Za-z_]+|\d+|.", chooser.choice(samples), re.DOTALL) for _ in range(2))
    for _ in range(chooser.choice((1, 1, 1, 2, 3, 8))):
        start, source = chooser.randint(0, len(pieces)), chooser.randint(0, len(others))
        new = chooser.choice([[chooser.choice(ODDITIES)], others[source:][: chooser.choice((1, 1, 3, 12))], []])
        pieces[start : start + chooser.choice((0, 1, 1, 3))] = new
    return "".join(pieces)


def is_taken(name, text, folder):
    """Says whether the parser takes a text. It raises whatever is no clear error."""
    try:
        PARSERS[name][0](text, folder)
    except CLEAR_ERRORS as error:
        assert str(error)
        return False
    return True


if __name__ == "__main__":
    name, end, count, failures = sys.argv[1], time.time() + float(sys.argv[2]), 0, set()
    with tempfile.TemporaryDirectory() as scratch:
        while time.time() < end:
            count, text = count + 1, mangled(PARSERS[name][1], random.Random())
            try:
                is_taken(name, text, Path(scratch))
            except Exception as error:
                if (look := repr(error)[:30]) not in failures:
                    failures.add(look)
                    print(f"{error!r:.200} for {text!r:.600}", flush=True)
    print(f"{name}: {count} inputs, {len(failures)} kinds of failure")
    sys.exit(bool(failures))
