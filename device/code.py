"""Facts about a source, from its tokens after preprocessing."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|<<|>>|[<>=!]=|&&|\|\||\S"""
)
_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|0[0-7]{0,21}|[1-9]\d{0,18})u?l{0,2}u?", re.IGNORECASE | re.ASCII)
_SCALAR = r"(?:u?(?:char|short|int|long)|size_t|float|half|double)"
_WIDTH = r"(?:2|3|4|8|16)"
_ATOMIC = re.compile(
    r"atom(?:ic)?_(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)"
    r"|atomic_(?:fetch_\w+|exchange|compare_exchange_\w+|flag_test_and_set)(?:_explicit)?"
)
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "%", "case"}
_FOLDS = {"*": operator.mul, "/": operator.floordiv, "+": operator.add, "-": operator.sub, "<<": operator.lshift}
_FOLDABLE = [re.compile(rf" (\d{{1,9}}) ({signs}) ([1-9]\d{{0,8}})(?= )") for signs in ("[*/]", "[-+]")]
_FOLDABLE.append(re.compile(r" (\d{1,9}) (<<) (\d\d?)(?= )"))
_BRACKETED = re.compile(r"(?<![\w\])]) \( (\d+) \)")
_MAX_FOLDS = 8
_FOR_THE_COMPILER = re.compile(r"^#(?:pragma|error)\b.*", re.MULTILINE)


class Function(NamedTuple):
    head: Sequence[str]
    """With its attributes and parameters."""
    body: Sequence[str]

    @property
    def is_kernel(self) -> bool:
        return "kernel" in self.head or "__kernel" in self.head


@dataclass(frozen=True, eq=False)
class Code:
    tokens: Sequence[str]
    """Of every branch that is or may be compiled, and of the directives that could not be decided."""
    lines: frozenset[int] = frozenset()
    """Those of the source's text that hold such tokens or a definition, from 1."""
    macros: Mapping[str, set[str]] = field(default_factory=dict)
    """The bodies of each macro that the source defines. One with parameters has the empty body."""
    unread: str = ""
    """Why a part of the source could not be preprocessed, if so."""
    expansion: str = ""
    """The tokens, each on its line of the source's text, and the directives that are the compiler's to act on."""

    @staticmethod
    def joined(codes: Sequence["Code"]) -> "Code":
        """Of one program that holds them all."""
        distinct = list(dict.fromkeys(codes))
        if len(distinct) == 1:
            return distinct[0]
        tokens = [token for code in distinct for token in code.tokens]
        return Code(tokens, macros=distinct[0].macros, unread=max(code.unread for code in distinct))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(token for token in set(self.tokens) if token.isidentifier())

    @cached_property
    def functions(self) -> dict[str, list[Function]]:
        """The definitions of each name, which may be overloaded."""
        found: dict[str, list[Function]] = {}
        for head, body in _blocks(self.tokens):
            if (name := _declared_function(head)) and "=" not in head:
                found.setdefault(name, []).append(Function(head, body))
        return found

    @cached_property
    def kernels(self) -> frozenset[str]:
        return frozenset(name for name, found in self.functions.items() if found[0].is_kernel)

    @cached_property
    def built_ins(self) -> frozenset[str]:
        """The functions that are called and not defined."""
        called = {name for name, after in pairwise(self.tokens) if after == "(" and name.isidentifier()}
        return frozenset(called - self.functions.keys() - self.macros.keys())

    @cached_property
    def variables(self) -> frozenset[str]:
        """Names that are evidently declared or assigned."""
        tokens = [token for token in self.tokens if token != "*"]
        typed = {name for before, name in pairwise(tokens) if re.fullmatch(rf"{_SCALAR}\d*", before)}
        return frozenset(typed | {name for name, after in pairwise(self.tokens) if after == "="})

    @cached_property
    def uses_atomics(self) -> bool:
        return any(map(_ATOMIC.fullmatch, self.built_ins))

    @cached_property
    def uses_barriers(self) -> bool:
        return not self.built_ins.isdisjoint(("barrier", "work_group_barrier", "sub_group_barrier"))

    @cached_property
    def uses_local_memory(self) -> bool:
        return not self.names.isdisjoint(("local", "__local"))

    def attribute(self, name: str) -> Sequence[str] | None:
        """The tokens between the brackets of a kernel's attribute."""
        for function in (function for overloads in self.functions.values() for function in overloads):
            if function.is_kernel and name in function.head:
                start = function.head.index(name) + 1
                return function.head[start + 1 : _closing(function.head, start)]
        return None

    def reached_from(self, entry: str | None) -> "Code":
        """Without the functions that the kernel never calls. None stands for the only kernel."""
        left_out = self._unreached(entry)
        if not left_out:
            return self
        blocks = (block for block in _blocks(self.tokens) if _declared_function(block[0]) not in left_out)
        return Code([token for head, body in blocks for token in (*head, *body)], self.lines, self.macros, self.unread)

    def expansion_for(self, entry: str | None) -> str:
        """Likewise. No line moves."""
        left_out, text = self._unreached(entry), self.expansion
        spans = [token.span() for token in _TOKEN.finditer(blank_directives(text))]
        pieces, position, place = [], 0, 0
        for head, body in _blocks(self.tokens):
            first, place = place, place + len(head) + len(body)
            if _declared_function(head) in left_out:
                start, end = spans[first][0], spans[place - 1][1]
                pieces += [text[position:start], "\n" * text.count("\n", start, end)]
                position = end
        return "".join([*pieces, text[position:]])

    def _unreached(self, entry: str | None) -> set[str]:
        waiting = [name for name in self.kernels if entry in (None, name)]
        left_out = set(self.functions) if len(waiting) == 1 else set()
        while waiting:
            if (name := waiting.pop()) in left_out:
                left_out.remove(name)
                waiting += [word for found in self.functions[name] for word in found.body if word in left_out]
        return left_out

    @cached_property
    def numbers(self) -> dict[int, bool]:
        """The whole numbers in it, and those that its constant expressions come to, with whether each is a limit."""
        text = " " + " ".join(str(whole_number(token) or token) for token in self.tokens if token[0] not in "\"'") + " "
        found: dict[int, bool] = {}
        for _ in range(_MAX_FOLDS):
            words = text.split()
            for place, word in enumerate(words):
                if word.isdecimal() and len(word) < 20:
                    found[int(word)] = found.get(int(word)) or _is_limit(words, place)
            if (folded := _folded(text)) == text:
                break
            text = folded
        return found


def tokens_of(text: str) -> list[str]:
    """The text may hold no comments."""
    return _TOKEN.findall(text)


def blank_directives(expansion: str) -> str:
    """Without the directives that an expansion keeps for the compiler. Positions stay."""
    return _FOR_THE_COMPILER.sub(lambda directive: " " * len(directive[0]), expansion)


def whole_number(token: str) -> int | None:
    if not (match := _INTEGER.fullmatch(token)):
        return None
    digits = match[1].lower()
    return int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)


def _is_limit(words: Sequence[str], place: int) -> bool:
    """Whether the number is compared with, an argument of min or max, an array's length or a variable's value."""
    before, after = words[max(0, place - 1)], words[min(place + 1, len(words) - 1)]
    if before in _COMPARISONS or after in _COMPARISONS or (before, after) in (("[", "]"), ("=", ";")):
        return True
    return (before == "(" or after == ")") and not {"min", "max", "clamp"}.isdisjoint(words[max(0, place - 12) : place])


def _folded(text: str) -> str:
    text = _BRACKETED.sub(r" \1", text)
    for pattern in _FOLDABLE:
        text = pattern.sub(lambda match: f" {abs(_FOLDS[match[2]](int(match[1]), int(match[3])))}", text)
    return text


def _closing(tokens: Sequence[str], opening: int) -> int:
    """Where the bracket at `opening` is closed, or the tokens end."""
    depth = 0
    for place in range(opening, len(tokens)):
        depth += (tokens[place] in ("(", "{")) - (tokens[place] in (")", "}"))
        if depth <= 0:
            return place
    return len(tokens)


def _blocks(tokens: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Each declaration at file scope: what stands before its braces, and the braces."""
    start = place = 0
    while place < len(tokens):
        if tokens[place] in ("{", ";"):
            end = _closing(tokens, place) + 1
            yield tokens[start:place], tokens[place:end]
            start = place = end
        else:
            place += 1
    yield tokens[start:], ()


def _declared_function(head: Sequence[str]) -> str | None:
    name, place = None, 1
    while place < len(head):
        if head[place] == "(":
            if not head[place - 1].startswith("__attribute"):
                name = head[place - 1]
            place = _closing(head, place)
        place += 1
    return name
