"""`pitchspec new`: files to start from."""

import keyword
import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument

from pitchspec.device.errors import CannotCheck

_MAX_NAME = 64


def new(op: Annotated[str, Argument(help="An op that `pitchspec ops` lists, or a name for a new one.")]) -> None:
    """Write a working kernel to start from. It is OP.cl in this folder; a new op gets OP.py too."""
    files = _files(op.strip().lower().replace("-", "_"))
    for name in files:
        if os.path.lexists(name):
            raise CannotCheck(f"{name} is there already, so nothing was written")
    for name, text in files.items():
        try:
            with Path(name).open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise CannotCheck(f"cannot write {name}: {error.strerror}") from None
        print(f"wrote {name}")
    print(f"next: pitchspec check {[*files][-1]}")


def _files(name: str) -> dict[str, str]:
    from importlib.resources import files

    from jinja2 import Template

    from pitchspec.harness.ops import BUILT_IN, installed_ops
    from pitchspec.harness.ops.standard import standard_op
    from pitchspec.harness.ops.standard.kernels import kernel_text

    folder = files("pitchspec.harness.templates")
    kernels = {file.name.removesuffix(".cl"): file for file in folder.iterdir() if file.name.endswith(".cl")}
    if name in kernels:
        return {f"{name}.cl": kernels[name].read_text()}
    if name in BUILT_IN or name in installed_ops():
        having = f"{', '.join(sorted(kernels))} and the standard ops"
        raise CannotCheck(f"{name} is an op with no kernel to start from; {having} have one")
    if standard := standard_op(name):
        return {f"{standard.name}.cl": kernel_text(standard.name)}
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or len(name) > _MAX_NAME or keyword.iskeyword(name) or name == "np":
        raise CannotCheck(
            f"{name[:80]!r} cannot name an op: use up to {_MAX_NAME} letters, digits and underscores, and no keyword"
        )
    templates = {suffix: (folder / f"new_op.{suffix}.jinja").read_text() for suffix in ("py", "cl")}
    return {
        f"{name}.{suffix}": Template(text, keep_trailing_newline=True).render(name=name)
        for suffix, text in templates.items()
    }
