"""Has clang preprocess a source. A number from outside keeps its name, so that one expansion serves all its values."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pitchspec.device.coverage import Place

from . import clang
from .code import Code, reachable
from .files import COMPUTED_INCLUDE, Source, line_marker, placed_lines, unescaped
from .tokens import STRING, TOKEN, names_in, whole_number

MAX_EXPANDED_BYTES = 2**23
_OF_CLANG = (
    *(f"CL_VERSION_{version}" for version in ("1_0", "1_1", "1_2", "2_0", "3_0")),
    *("__OPENCL_C_VERSION__", "__ENDIAN_LITTLE__"),
)
"""Clang defines these whatever it is told, but they are for the device's compiler to define."""
VERSIONS = ("__OPENCL_VERSION__", "__OPENCL_C_VERSION__")
"""The macros of the compiler that are plain numbers, which a source may paste."""
_QUERIES = ("__has_builtin", "__has_attribute", "__has_extension", "__has_feature")
_OUTSIDE = ("<stdin>", "<built-in>", "<command line>")

# A number N is defined as the identifier $N$. Clang warns of it in a condition, and pasting leaves it in a longer word.
_NUMBER = re.compile(r"\$(\w+)\$")
_UNPASTED = re.compile(rf"{STRING}|\(\$(\w+)\$\+-?\w+\)|(?<![\w$.])\$(\w+)\$(?![\w$])")
_SILENCED = re.compile(r'^#pragma \w+ diagnostic ignored "-W(undef|everything)"', re.MULTILINE)
_UNDEFINED = re.compile(r"'([\w$]+)' is not defined, evaluates to 0")


class Expansion(NamedTuple):
    code: Code
    lines: frozenset[Place]
    """The source's lines that gave tokens or a definition."""
    macros: Mapping[str, set[str]]
    """The bodies of each macro that the source defines. One with parameters has the empty body."""
    needed: frozenset[str]
    """The numbers whose values the preprocessor needs. Until they are given as text, the rest is not to be trusted."""
    undefined: frozenset[str]
    """The other names, and the queries such as `__has_builtin(x)`, that counted as 0 in a condition."""
    errors: str
    source: Source
    """The source with the files that its macros have named."""


def preprocess(
    source: Source,
    given: Mapping[str, object],
    prelude: str = "",
    predefined: Mapping[str, int | None] = {},
    text_of: Callable[[Source], str] = lambda source: source.text,
) -> Expansion:
    """Expands a source after the `given` macros, of which a text is put in and a number is not, and the `prelude`.

    `predefined` are the macros of the device's compiler, with their values where conditions need those.
    """
    lines = [f"#undef {name}" for name in (*_OF_CLANG, *_QUERIES)]
    lines += [f"#define {query}(name) ${query}$##name" for query in _QUERIES]
    for name, value in predefined.items():
        if name.endswith(")"):
            lines.append(f"#define ${name[:-1].replace('(', '$')} {value}")
        elif name in VERSIONS and value:
            lines.append(f"#define {name} {value}")
        elif name not in _QUERIES:
            lines.append(f"#define {name} {name if value is None else f'(${name}$+{value})'}")
    lines += [f"#define {head} {body if isinstance(body, str) else f'${head}$'}" for head, body in given.items()]
    numbers = frozenset(name for name, body in given.items() if not isinstance(body, str))
    while True:
        finished = _run("\n".join([*lines, prelude, text_of(source)]), tuple(map(str, source.folders)))
        computed = COMPUTED_INCLUDE.search(finished.output)
        if not computed or numbers.intersection(_NUMBER.findall(computed[2])):
            found = Expansion(*_read(finished, numbers), source)
            # With the warning turned off, any name in a directive may have counted as 0.
            unseen = [each.names for each in source.directives] if _SILENCED.search(found.code.text) else []
            return found._replace(undefined=found.undefined.union(*unseen))
        source = source.including(computed[1], computed[2].strip())


@lru_cache(64)
def _run(text: str, folders: Sequence[str]) -> clang.Finished:
    return clang.attempt(
        *("clang", "-cc1", "-triple", "spir64", "-E", "-dD", "-fuse-line-directives", "-undef"),
        *("-Wundef", "-Wsystem-headers"),
        *("-fno-caret-diagnostics", *(word for folder in folders for word in ("-I", folder)), "-x", "cl", "-"),
        text=text,
        most_bytes=MAX_EXPANDED_BYTES,
    )


@lru_cache(64)
def _read(
    finished: clang.Finished, numbers: frozenset[str]
) -> tuple[Code, frozenset[Place], Mapping[str, set[str]], frozenset[str], frozenset[str], str]:
    output, log, failed = finished
    lines = [(place, line) for place, line in placed_lines(output) if place and line.strip()]
    own = [(place, line) for place, line in lines if place[0] not in _OUTSIDE]
    in_pragmas = _named_by_pragmas(lines)
    text = "".join(_with_markers(list(_for_the_compiler(lines, in_pragmas))))
    expanded = _UNPASTED.sub(lambda match: match[1] or (match[2] if match[2] in numbers else match[0]), text)

    macros: dict[str, set[str]] = {}
    for name, rest in filter(None, (_definition(line) for _, line in own)):
        macros.setdefault(name, set()).add("" if rest.startswith("(") else rest.strip())
    removed = [line.split()[1] for _, line in own if line.startswith("#undef ")]
    undefined = (_NUMBER.sub(r"\1(", name) + ")" if "$" in name else name for name in _UNDEFINED.findall(log))
    needed = [*_NUMBER.findall(f"{log} {expanded}"), *removed, *in_pragmas]
    errors = [line for line in log.splitlines() if ": warning: " not in line and ": note: " not in line]
    return (
        Code(expanded),
        frozenset((_as_shown(name), number) for (name, number), _ in own),
        macros,
        numbers if _SILENCED.search(text) else numbers.intersection(needed),
        frozenset(name for name in undefined if "(" not in name or name.startswith(_QUERIES)),
        "\n".join(errors) if failed else "",
    )


def _definition(line: str) -> tuple[str, str] | None:
    match = re.match(r"#define ([\w$]+)(.*)", line)
    return (match[1], match[2]) if match else None


def _named_by_pragmas(lines: Sequence[tuple[Place, str]]) -> set[str]:
    """Finds the macros behind a loop's pragma. Clang expands them only as it compiles, so their definitions stay."""
    pragmas = [names_in(line)[1:] for _, line in lines if line.startswith("#pragma")]
    named = [name for words in pragmas if words[:1] not in (["OPENCL"], ["STDC"]) for name in words[1:]]
    mentions, pasting = dict[str, list[str]](), set[str]()
    for name, rest in filter(None, (_definition(line) for _, line in lines if named)):
        parameters = names_in(rest.partition(")")[0]) if rest.startswith("(") else []
        mentions.setdefault(name, []).extend(each for each in names_in(rest) if each not in parameters)
        pasting.update([name] if "##" in rest else [])
    reached = reachable(named, mentions)
    if pasting & reached:  # It may make any name that begins or ends with one of these.
        ends = tuple(reached)
        return reachable([*reached, *(n for n in mentions if n.startswith(ends) or n.endswith(ends))], mentions)
    return reached


def _for_the_compiler(lines: Sequence[tuple[Place, str]], in_pragmas: set[str]) -> Iterator[tuple[Place, str]]:
    """Leaves out the macros, except an `#undef` by which the source frees a name of ours or of the compiler's."""
    in_code = set(names_in(" ".join(line for _, line in lines if not line.startswith("#"))))
    for place, line in lines:
        word, name, *_ = [*re.split(r"[ (]", line, maxsplit=2), ""]
        is_freed = word == "#undef" and place[0] not in _OUTSIDE and name in in_code
        if word not in ("#define", "#undef") or name in in_pragmas or is_freed:
            yield place, line


def _with_markers(lines: Sequence[tuple[Place, str]]) -> Iterator[str]:
    expected = None
    for (name, number), line in lines:
        yield f"{'' if (name, number) == expected else line_marker(number, name)}{line}\n"
        expected = name, number + 1


def _as_shown(name: str) -> str:
    return unescaped(name).decode(errors="replace") if "\\" in name else name


@lru_cache(256)
def evaluated(arguments: str) -> tuple[int, ...]:
    """Gives the values of whole-number expressions with commas between them, or none if any is no such thing."""
    numbers = [whole_number(word.strip("() ")) for word in arguments.split(",")]
    if None not in numbers:
        return tuple(number or 0 for number in numbers)
    array = f"typedef unsigned uint; const int values[] = {{{arguments}}}; const int* use = values;"
    output = clang.attempt("clang", "-cc1", "-emit-llvm", "-w", "-x", "c", "-", "-o", "-", text=array).output
    values = re.search(r"@values = .*", output)
    return tuple(map(int, re.findall(r"i32 (-?\d+)", values[0]))) if values else ()


def all_branches(
    source: Source,
    is_open: Callable[[str], bool] = lambda name: True,
    given: Mapping[str, object] = {},
    prelude: str = "",
    with_conditions: bool = True,
) -> Expansion:
    """Expands all that may be compiled, where the names that are open may have any value. Errors are passed over.

    Each body of a macro that has several stays among the tokens. So does an open condition, `with_conditions`.
    """
    found = preprocess(source, given, prelude, text_of=lambda each: "".join(_opened(each, is_open, with_conditions)))
    mentions: dict[str, list[str]] = {}
    for directive in found.source.directives:
        if directive.word == "define" and (names := directive.names) and names[0] in found.macros:
            mentions.setdefault(names[0], []).append(directive.rest.replace("\\\n", " ").replace("#", " "))
    several = [name for name, bodies in mentions.items() if bodies[1:]]
    behind = reachable(several, {name: TOKEN.findall(" ".join(bodies)) for name, bodies in mentions.items()})
    bodies = "".join(f";{body}\n" for name in mentions if name in behind for body in mentions[name])
    return found._replace(code=Code(found.code.text + bodies))


def _opened(source: Source, is_open: Callable[[str], bool], with_conditions: bool) -> Iterator[str]:
    """Gives the text with each open condition made a plain line or an empty one, so that all its branches are taken."""
    chains: list[str] = []
    """The directive from which on the branches are open, for each `#if` that is not yet closed."""
    in_doubt: set[str] = set()
    position = 0
    for directive in source.directives:
        word, names = directive.word, [name for name in directive.names if name != "defined"]
        new = None
        if word in ("define", "undef"):
            in_doubt.update(names[:1] if any(chains) or any(n in in_doubt or is_open(n) for n in names[1:]) else ())
        elif word.startswith("if"):
            chains.append("if" if any(name in in_doubt or is_open(name) for name in names) else "")
            new = " " if chains[-1] else None
        elif word in ("elif", "else") and chains:
            if chains[-1]:
                new = " "
            elif any(name in in_doubt or is_open(name) for name in names):
                chains[-1], new = "elif", "#else "
        elif (word == "endif" and chains and chains.pop() == "if") or word == "include":
            new = " "
        if new:
            yield source.text[position : directive.start] + new
            position = directive.start + 1 if with_conditions else directive.end
            yield "\n" * source.text.count("\n", directive.start, position)
    yield source.text[position:]
