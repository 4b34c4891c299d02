"""`pitchspec init`."""

import codecs
from pathlib import Path
from typing import Annotated

import typer

from .options import with_header_flags


@with_header_flags
def init(
    header: dict[str, object],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .cl file that has no header.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the header, and leave the file alone.")] = False,
) -> None:
    """Write a header for your kernel. It needs --op, guesses the rest from the signature, and marks each guess."""
    import shlex

    from pitchspec.device.errors import CannotCheck
    from pitchspec.device.system.cache import write_atomically
    from pitchspec.harness.model.wording import printable
    from pitchspec.harness.runs.tasks import Check
    from pitchspec.harness.subjects.proposal import proposed_header

    if "op" not in header:
        raise CannotCheck("say what the kernel computes with --op: a name from `pitchspec ops`, FILE.py, or none")
    lines = [
        " ".join(printable(line).splitlines())
        for line in proposed_header(file, Check(path=file, header=header).flags())
    ]
    print(*lines, sep="\n")
    if dry_run:
        return
    try:
        with file.open("r+b") as opened:  # A file that is read-only stays as it is.
            content = opened.read()
        mark, end = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8), "\r\n" if b"\r\n" in content else "\n"
        write_atomically(file, mark + end.join([*lines, "", ""]).encode() + content.removeprefix(mark))
    except OSError as error:
        raise CannotCheck(f"cannot write {file}: {error.strerror}") from None
    task = "fill in each ?, " * any("=?" in line for line in lines) + "compare each guess with your host's code, and "
    print(printable(f"wrote this header into {file}"))
    print(printable(f"next: {task * ('unconfirmed_guesses' in lines[-1])}run pitchspec check {shlex.quote(str(file))}"))
