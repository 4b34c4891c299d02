"""The parser of preprocessed OpenCL C: its declarations at file scope, and what they mention."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from pitchspec.device.coverage import Place

from .files import placed_lines
from .tokens import TOKEN

_TOKEN_OR_DIRECTIVE = re.compile(rf"^#.*|{TOKEN.pattern}", re.MULTILINE)
_NUMERIC_TYPE = re.compile(r"(?:u?(?:char|short|int|long)|size_t|float|half|double)\d*")
_ACTIONS = frozenset(("=", "+=", "-=", "*=", "/=", "return"))
_NOT_RUN = frozenset(("static", "constant", "__constant"))
_ATOMIC = re.compile(
    r"atom(?:ic)?_(?:add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)"
    r"|atomic_(?:fetch_\w+|exchange|compare_exchange_\w+|flag_test_and_set)(?:_explicit)?"
)


class Declaration(NamedTuple):
    """A stretch of tokens at file scope, up to a semicolon or to the end of its braces."""

    start: int
    """The place of its first token."""
    head: Sequence[str]
    body: Sequence[str]
    """The braces with what they hold, or the semicolon."""
    function: str | None
    """The function that it declares or defines."""

    @property
    def is_kernel(self) -> bool:
        return "kernel" in self.head or "__kernel" in self.head

    @property
    def is_definition(self) -> bool:
        return bool(self.function and self.body and self.body[0] == "{")

    @property
    def parameters(self) -> list[list[str]]:
        """The tokens of each of a function's parameters, without its attributes."""
        place = next(n for n, pair in enumerate(pairwise(self.head), 1) if pair == (self.function, "("))
        end, found = closing(self.head, place), [list[str]()]
        while (place := place + 1) < end:
            if self.head[place].startswith("__attribute"):
                place = closing(self.head, place + 1)
            elif self.head[place] == ",":
                found.append([])
            else:
                found[-1].append(self.head[place])
        return [tokens for tokens in found if tokens not in ([], ["void"])]


@dataclass(frozen=True)
class Code:
    text: str = ""
    """The text has no comments, and only the directives that are the compiler's to act on."""

    @cached_property
    def tokens(self) -> list[str]:
        return [token for token in _TOKEN_OR_DIRECTIVE.findall(self.text) if token[0] != "#"]

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [token.span() for token in _TOKEN_OR_DIRECTIVE.finditer(self.text) if token[0][0] != "#"]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(token for token in set(self.tokens) if token.isidentifier())

    @cached_property
    def declarations(self) -> list[Declaration]:
        tokens, found = self.tokens, []
        start = place = 0
        while start < len(tokens):
            if place == len(tokens) or tokens[place] in ("{", ";"):
                head, end = tokens[start:place], closing(tokens, place) + 1
                found.append(Declaration(start, head, tokens[place:end], _declared_function(head)))
                start = place = end
            else:
                place += 1
        return found

    @cached_property
    def functions(self) -> dict[str, list[Declaration]]:
        """The definitions of each name, which may be overloaded."""
        found: dict[str, list[Declaration]] = {}
        for declaration in self.declarations:
            if declaration.function and declaration.is_definition:
                found.setdefault(declaration.function, []).append(declaration)
        return found

    @cached_property
    def mentions(self) -> dict[str, set[str]]:
        """The tokens in the body of each function."""
        return {name: {token for each in found for token in each.body} for name, found in self.functions.items()}

    @cached_property
    def kernels(self) -> frozenset[str]:
        return frozenset(name for name, found in self.functions.items() if found[0].is_kernel)

    @cached_property
    def built_ins(self) -> frozenset[str]:
        """The functions that are called and not defined."""
        called = {name for name, after in pairwise(self.tokens) if after == "(" and name.isidentifier()}
        return frozenset(called - self.functions.keys())

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that are evidently declared or assigned."""
        tokens = [token for token in self.tokens if token != "*"]
        typed = {name for before, name in pairwise(tokens) if _NUMERIC_TYPE.fullmatch(before)}
        return frozenset(typed | {name for name, after in pairwise(self.tokens) if after == "="})

    @cached_property
    def file_scope(self) -> frozenset[str]:
        """The functions, types and variables that are declared outside any function."""
        found = set(self.functions)
        for _, head, body, function in self.declarations:
            for name, after in pairwise(() if function else [*head, *body[:1]]):
                if name.isidentifier() and after in ("=", ";", "[", "{") and name not in ("struct", "union", "enum"):
                    found.add(name)
        return frozenset(found)

    @cached_property
    def uses_atomics(self) -> bool:
        return any(map(_ATOMIC.fullmatch, self.built_ins))

    @cached_property
    def uses_barriers(self) -> bool:
        return not self.built_ins.isdisjoint(("barrier", "work_group_barrier", "sub_group_barrier"))

    @cached_property
    def uses_local_memory(self) -> bool:
        return not self.names.isdisjoint(("local", "__local"))

    @property
    def places(self) -> set[Place]:
        """The lines that are not blank."""
        return {place for place, line in placed_lines(self.text) if place and line.strip()}

    @cached_property
    def statements(self) -> list[set[Place]]:
        """The lines of each statement that assigns or returns, and so has code unless the compiler finds it dead."""
        places = [place for place, line in placed_lines(self.text) if line[:1] != "#" for _ in TOKEN.findall(line)]
        found = []
        for start, head, body, _ in (each for overloads in self.functions.values() for each in overloads):
            first = start + len(head)
            for place, token in enumerate(body, first):
                if token in (";", "{", "}"):
                    words, lines, first = self.tokens[first:place], places[first:place], place + 1
                    if token == ";" and _ACTIONS.intersection(words) and _NOT_RUN.isdisjoint(words):
                        found.append(set(filter(None, lines)))
        return found

    def attribute(self, name: str) -> Sequence[str] | None:
        """Gives the tokens between the brackets of a kernel's attribute."""
        for head in (found[0].head for found in self.functions.values() if found[0].is_kernel):
            if name in head:
                start = head.index(name) + 1
                return head[start + 1 : closing(head, start)]
        return None

    def reached_from(self, entry: str | None) -> "Code":
        """Gives the code without the functions that a kernel never calls. None stands for the only kernel."""
        return _reached_from(self, entry)

    def edited(self, edits: Mapping[int, str]) -> str:
        """Gives the text with the tokens at these places replaced."""
        return self._spliced((*self._spans[place], new) for place, new in sorted(edits.items()))

    def without(self, functions: Collection[str]) -> "Code":
        """Gives the code without these functions and their pragmas. No line moves."""

        def blanked(declaration: Declaration) -> tuple[int, int, str]:
            last = declaration.start + len(declaration.head) + len(declaration.body) - 1
            start, end = self._spans[declaration.start][0], self._spans[last][1]
            lines = self.text[start:end].split("\n")
            return start, end, "\n".join(line if line[:1] == "#" and line[:7] != "#pragma" else "" for line in lines)

        return Code(self._spliced(blanked(each) for each in self.declarations if each.function in functions))

    def _spliced(self, edits: Iterable[tuple[int, int, str]]) -> str:
        pieces, position = [], 0
        for start, end, new in edits:
            pieces += [self.text[position:start], new]
            position = end
        return "".join([*pieces, self.text[position:]])


@lru_cache(64)
def _reached_from(code: Code, entry: str | None) -> Code:
    entries = [name for name in code.kernels if entry in (None, name)]
    left_out = code.functions.keys() - reachable(entries, code.mentions) if len(entries) == 1 else ()
    return code.without(left_out) if left_out else code


def reachable(names: Iterable[str], mentions: Mapping[str, Iterable[str]]) -> set[str]:
    """Gives the names, and all that they mention however indirectly."""
    reached, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += mentions.get(name, ())
    return reached


def closing(tokens: Sequence[str], opening: int) -> int:
    """Gives the place at which the bracket at `opening` is closed, or the tokens end."""
    depth = 0
    for place in range(opening, len(tokens)):
        depth += (tokens[place] in ("(", "{")) - (tokens[place] in (")", "}"))
        if depth <= 0:
            return place
    return len(tokens)


def _declared_function(head: Sequence[str]) -> str | None:
    name, place = None, 1
    while place < len(head):
        if head[place] == "=":
            return None
        if head[place] == "(":
            if not head[place - 1].startswith("__attribute"):
                name = head[place - 1]
            place = closing(head, place)
        place += 1
    return name
