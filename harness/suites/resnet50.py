from collections.abc import Iterator
from pathlib import Path

from pitchspec.harness.networks.benchdnn import cases_of, read_problems
from pitchspec.harness.runs.tasks import Check

from .built_in import built_in
from .problems import checks_for_problems


def resnet50(seed: int) -> Iterator[Check]:
    """ResNet-50's 23 distinct convolutions at their real sizes, through each kernel that takes them."""
    problems, _ = read_problems((), [Path(__file__).with_suffix(".batch")])
    yield from checks_for_problems(problems, "resnet50")
    yield built_in(
        "resnet50/convolution_blocked", "convolution_blocked", cases=cases_of(problems), layouts="weights=os_iyx_osv16"
    )
