"""Sizes that are equal, or all whole blocks at once, as a model's are and random ones never."""

import itertools
from collections.abc import Iterator

from pitchspec.harness.generate.chooser import Seeded
from pitchspec.harness.generate.generator import MOST_WEIGHT, USUAL_BUDGETS
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.search import growing
from pitchspec.harness.search.detector import Context, Detector

_BLOCKS = (32, 64, 16, 4, 8, 32, 128, 256)
_LENGTHS = (3, 2, 7, 12)


def _cases(context: Context) -> Iterator[Plan]:
    space, pick = context.generator.space, Seeded(context.seed).pick
    blocks = itertools.cycle([*_BLOCKS[:2], *(n for n in context.feedback.blocks() if n <= 256), *_BLOCKS[2:]])
    lengths, pairs = itertools.cycle(_LENGTHS), itertools.cycle([*itertools.permutations(space.sizes, 2)])
    drawn = itertools.islice(context.drawn(USUAL_BUDGETS[:4], 0.6), 2 * context.options.examples if space.sizes else 0)
    for turn, plan in enumerate(drawn):
        values = dict(plan.values)
        if turn == 1:  # A small share may have room for no other, so no option is to stand in its way.
            values |= {key: setting.default for key, setting in space.shaping.items()}
        if turn % 4 == 1:
            values |= dict.fromkeys(space.sizes, next(lengths))
        elif turn % 4 == 3 and space.sizes[1:]:
            one, other = next(pairs)
            values[one] = values[other] = max(2, values[other])
        else:
            block = next(blocks)
            values |= {key: block * (pick((1, 1, 2, 3)) if turn > 2 else 1) for key in space.sizes}
        while space.weight(values) > MOST_WEIGHT:
            if not (large := [key for key in space.sizes if values[key] > 1]):
                break
            values[pick(large)] = 1
        if (found := growing.solved(context, values)) and found.weight <= 2 * MOST_WEIGHT:
            yield found


DETECTOR = Detector(_cases, lambda examples: max(2, 0.035 * examples), order=25, if_empty="", extra_builds=0.15)
