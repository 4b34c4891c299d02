"""Fills in the templates that lie in this folder."""

from pathlib import Path

_ESCAPES = {ord("\n"): "\\n", **{ord(sign): f"\\{sign}" for sign in '\\"?'}}


def render(template: str, **values: object) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape  # Most runs need none.

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=select_autoescape(disabled_extensions=["c.jinja"], default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def c_string(text: str | bytes) -> str:
    """Gives a C literal. Users' text goes nowhere else in a file, not even into a comment."""
    content = text.encode(errors="replace") if isinstance(text, str) else text
    return '"' + "".join(_ESCAPES.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in content) + '"'
