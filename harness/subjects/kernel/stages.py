"""The launches that a header describes. Each of four keys holds one value for all of them, or one for each."""

from collections.abc import Collection, Mapping

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.model.dispatch import Binding
from pitchspec.harness.model.expression import Expression
from pitchspec.harness.subjects.header.comments import UNFILLED, Entry
from pitchspec.harness.subjects.header.macros import Macros

from .arguments import read_arguments
from .plan import Stage

STAGE_KEYS = ("entry", "arguments", "global_size", "local_size")
_MAX_STAGES = 64


def read_stages(entries: Mapping[str, Entry], macros: Macros, buffers: Collection[str]) -> tuple[Stage, ...]:
    """`entries` holds those of `STAGE_KEYS` that are given."""
    parts = {key: [part.strip() for part in entry.text.split(";")] for key, entry in entries.items()}
    count = max(map(len, parts.values()), default=1)
    for key, texts in parts.items():
        with entries[key].blamed():
            if unfilled := UNFILLED.findall(entries[key].text):
                raise CannotCheck(f"put a value in place of {', '.join(map(str.strip, unfilled))}")
            if len(texts) not in (1, count) or count > _MAX_STAGES or (len(texts) > 1 and not all(texts)):
                raise CannotCheck(f"give one value, or one for each of the {count} launches, up to {_MAX_STAGES}")

    def text_of(key: str, number: int) -> str | None:
        text = parts[key][number % len(parts[key])] if key in parts else "none"
        return None if text.lower() == "none" else text

    def grid(key: str, number: int) -> tuple[Expression, ...] | None:
        if (text := text_of(key, number)) is None:
            return None
        with entries[key].blamed():
            return macros.read_list(text, 3, f"{entries[key].origin}: {key}")

    def arguments(number: int) -> tuple[Binding, ...] | None:
        if (text := text_of("arguments", number)) is None:
            return None
        with entries["arguments"].blamed():
            origin = f"{entries['arguments'].origin}: arguments"
            return tuple(item.resolved(lambda e: macros.resolve(e, origin)) for item in read_arguments(text, buffers))

    stages = []
    for number in range(count):
        global_size, local_size = grid("global_size", number) or (), grid("local_size", number)
        if global_size and local_size and len(local_size) != len(global_size):
            with entries["local_size"].blamed():
                raise CannotCheck(f"global_size has {len(global_size)} axes, but local_size {len(local_size)}")
        stages.append(Stage(text_of("entry", number), arguments(number), global_size, local_size))
    return tuple(stages)
