"""Takes half out of LLVM assembly, for Oclgrind 21.10, which stops at any operation on it.

A half becomes its 16 bits. An operation widens them, computes in float and rounds the result, by functions of half.h.
A float has more than twice a half's digits, so rounding twice gives what rounding once would.
"""

import itertools
import re

ASSEMBLY_OPTIONS = ("-x", "ir", "-cl-opt-disable")
"""With these, Oclgrind compiles the file `input.cl` of the working folder in place of the program's text."""

_TYPE = r"(?:<\d+ x \w+>|\w+)"
_VALUE = r"(?:<[^>]*>|[^\s,)]+)"
_HALF = r"(?P<type><(?P<width>\d+) x half>|half)"
_FLAGS = re.compile(r" (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)(?= )")
_WORD = re.compile(r'"[^"]*"|0xH[0-9A-F]{4}|(?<![\w.%@!$])half(?![\w.:])')
_INSTRUCTION = re.compile(r"  (?P<result>%\S+) = (?P<body>.*?)(?P<notes>(?:, !\S+ !\d+)*)")
_ARITHMETIC = re.compile(rf"(?P<op>fadd|fsub|fmul|fdiv|frem|fneg|fcmp \w+) {_HALF} (?P<a>{_VALUE})(?:, (?P<b>.*))?")
_FROM_HALF = re.compile(rf"(?P<op>fpext|fpto[su]i) {_HALF} (?P<a>{_VALUE}) to (?P<other>{_TYPE})")
_TO_HALF = re.compile(rf"(?P<op>fptrunc|[su]itofp) (?P<other>{_TYPE}) (?P<a>{_VALUE}) to {_HALF}")
_MULTIPLY_ADD = re.compile(
    rf"call {_HALF} @llvm\.fmuladd\.\w+\({_TYPE} (?P<a>{_VALUE}), {_TYPE} (?P<b>{_VALUE}), {_TYPE} (?P<c>{_VALUE})\).*"
)


def holds_halves(assembly: str) -> bool:
    """As values. Oclgrind has no trouble with pointers to them."""
    return bool(re.search(r"load half,|0xH|x half>|to half(,|$)", assembly, re.MULTILINE))


def lowered(assembly: str) -> str:
    """The module must be built without optimisation, and with half.h."""
    names = itertools.count()
    lines = []
    for line in assembly.split("\n"):
        if "half" in line and line.startswith("  "):
            lines += _Instruction(_FLAGS.sub("", line), names).lines
        elif not re.match(r"declare .*@llvm\.fmuladd\.\w*f16\(", line):
            lines.append(line)
    return _WORD.sub(_as_bits, "\n".join(lines))


def _as_bits(word: re.Match[str]) -> str:
    if word[0] == "half":
        return "i16"
    return str(int(word[0][3:], 16)) if word[0].startswith("0xH") else word[0]


class _Instruction:
    """`lines` do what one line did."""

    def __init__(self, line: str, names: "itertools.count[int]") -> None:
        self._names, self._steps = names, list[tuple[str, str]]()
        self.lines = [line]
        if parts := _INSTRUCTION.fullmatch(line):
            self._translate(parts["body"])
            if self._steps:
                self._steps[-1] = parts["result"], self._steps[-1][1]
                self.lines = [f"  {name} = {body}{parts['notes']}" for name, body in self._steps]

    def _translate(self, body: str) -> None:
        patterns = _ARITHMETIC, _FROM_HALF, _TO_HALF, _MULTIPLY_ADD
        match = next((match for pattern in patterns if (match := pattern.fullmatch(body))), None)
        if match is None:
            return
        self._half, self._width = match["type"], match["width"] or ""
        self._float = self._half.replace("half", "float")
        if match.re is _ARITHMETIC:
            self._compute(match["op"], *filter(None, (match["a"], match["b"])))
        elif match.re is _MULTIPLY_ADD:
            self._compute("fadd", self._compute("fmul", match["a"], match["b"]), match["c"])
        elif match.re is _FROM_HALF:
            wide = self._widen(match["a"])
            if match["other"] != self._float:
                self._step(f"{match['op']} {self._float} {wide} to {match['other']}")
        elif match["op"] == "fptrunc":
            self._narrow(match["a"], "double" if "double" in match["other"] else "float")
        else:
            self._narrow(self._step(f"{match['op']} {match['other']} {match['a']} to {self._float}"))

    def _step(self, body: str) -> str:
        self._steps.append((f"%lowered.{next(self._names)}", body))
        return self._steps[-1][0]

    def _compute(self, op: str, *operands: str) -> str:
        result = self._step(f"{op} {self._float} {', '.join(map(self._widen, operands))}")
        return result if op.startswith("fcmp") else self._narrow(result)

    def _widen(self, value: str) -> str:
        return self._step(f"call spir_func {self._float} @pitchspec_widen{self._width}({self._half} {value})")

    def _narrow(self, value: str, scalar: str = "float") -> str:
        given = self._half.replace("half", scalar)
        return self._step(f"call spir_func {self._half} @pitchspec_narrow_{scalar}{self._width}({given} {value})")
