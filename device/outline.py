"""Where a text, before preprocessing, defines and calls its functions, and which names each one mentions.

It serves to edit the text and to choose which constants are compiled in, and it may be wrong about unusual text. An
edit that it misses or misplaces leaves a name undeclared, so the build fails. The builder then compiles every constant
in, or turns to the preprocessor's expansion, which has no macro or condition to mislead it. It starts from that
expansion wherever a miss would build: to find a kernel that a macro names, and to poison local arrays.
Facts about a source come from `code`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .source import blank_comments

_NAME = re.compile(r"[A-Za-z_]\w*")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\\n|.)*)", re.MULTILINE)
_CALL = r"\b(?:(?P<wrapper>KERNEL|FUNC|FUNC_CALL)\s*\(\s*(?P<wrapped>\w+)\s*\)|(?P<name>[A-Za-z_]\w*))\s*\("
_TOKEN = re.compile(rf"(?P<directive>{_DIRECTIVE.pattern})|{_CALL}|[(){{}};]", re.MULTILINE)
_KERNEL = re.compile(r"\b(__)?kernel\b")
_DECLARED = re.compile(r"\b(?:struct|union|enum)\s+(\w+)|(\w+)\s*(?:\[[^\]]*\]\s*)*[=;]")


class Site(NamedTuple):
    """A place where a function's name is followed by its parameters or arguments."""

    name: str
    name_end: int
    opening: int
    """Just past the opening bracket."""
    declares: bool


def names_in(code: str) -> set[str]:
    return set(_NAME.findall(code))


class Outline:
    def __init__(self, text: str) -> None:
        self.code = blank_comments(text)
        self.mentions: dict[str, set[str]] = defaultdict(set)
        self.macros: set[str] = set()
        self.functions: set[str] = set()
        self.kernels: set[str] = set()
        self.file_scope: set[str] = set()
        """Types and variables declared outside any function."""
        self.preprocessed: set[str] = set()
        """Names whose values the preprocessor asks for."""
        self.sites: list[Site] = []
        self.kernel_bodies: list[int] = []
        """Just past the opening brace of each kernel."""
        self._scan()

    def _scan(self) -> None:
        braces = brackets = start = 0
        branches: list[tuple[int, int]] = []
        heads: list[str] = []
        for token in _TOKEN.finditer(self.code):
            if token["directive"]:
                word, rest = token[2], token[3]
                self._read_directive(word, rest, token.start(3))
                # Each branch of an #if may open the same brace or bracket.
                if word.startswith("if"):
                    branches.append((braces, brackets))
                elif word in ("else", "elif") and branches:
                    braces, brackets = branches[-1]
                elif word == "endif":
                    del branches[-1:]
            elif token["name"] or token["wrapped"]:
                site = _site(token, declares=not braces and not brackets)
                self.sites.append(site)
                if site.declares and not site.name.startswith("__attribute"):
                    heads.append(site.name)
                    if token["wrapper"] == "KERNEL":
                        self.kernels.add(site.name)
                brackets += 1
            elif token[0] in "()":
                brackets += 1 if token[0] == "(" else -1
            else:
                if token[0] == "{" and not braces and self._is_kernel(self.code[start : token.start()], heads):
                    self.kernel_bodies.append(token.end())
                braces += {"{": 1, "}": -1, ";": 0}[token[0]]
                if braces == 0:
                    self._read_declaration(_DIRECTIVE.sub("", self.code[start : token.end()]), heads)
                    start, heads = token.end(), []

    def _read_directive(self, word: str, rest: str, position: int) -> None:
        if word == "define" and (name := _NAME.search(rest)):
            self.macros.add(name[0])
            self.mentions[name[0]] |= names_in(rest)
            body = re.compile(_CALL).finditer(self.code, position + name.end(), position + len(rest))
            self.sites += [_site(call, declares=False) for call in body]
        elif word in ("if", "elif", "pragma"):
            self.preprocessed |= names_in(re.sub(r"\bdefined\s*\(?\s*\w+", "", rest))

    def _is_kernel(self, head: str, heads: list[str]) -> bool:
        return bool(self.kernels.intersection(heads) or (heads and _KERNEL.search(_DIRECTIVE.sub("", head))))

    def _read_declaration(self, code: str, heads: list[str]) -> None:
        head, brace, _ = code.partition("{")
        if brace and heads and "=" not in head:
            for name in {heads[-1], *self.kernels.intersection(heads)}:
                self.functions.add(name)
                self.mentions[name] |= names_in(code)
            if _KERNEL.search(head):
                self.kernels.add(heads[-1])
        else:
            self.file_scope |= {tag or name for tag, name in _DECLARED.findall(head)}

    def reach(self, names: Iterable[str]) -> set[str]:
        """The names, and all that they mention through macros and functions."""
        reached, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                waiting += self.mentions.get(name, ())
        return reached

    def used(self, names: Iterable[str], constants: Iterable[str]) -> set[str]:
        """Those of `constants` that the names reach, also by pasting a prefix to a suffix."""
        reached = self.reach(names)
        return {
            constant
            for constant in constants
            if constant in reached
            or any(
                constant[: cut.start()] in reached
                and not reached.isdisjoint((constant[cut.start() :], constant[cut.end() :]))
                for cut in re.finditer("_", constant)
            )
        }


def _site(match: re.Match[str], declares: bool) -> Site:
    group = "name" if match["name"] else "wrapped"
    return Site(match[group], match.end(group), match.end(), declares)
