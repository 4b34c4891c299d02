"""`python docs/generate/caught.py` prints the README's picture, docs/caught.svg."""

from pathlib import Path

from pitchspec.harness import check
from pitchspec.harness.report.picture import svg
from pitchspec.reference import Tensor

KERNEL = Path(__file__).parents[2] / "examples/faulty/to_blocked.cl"

(finding,) = check(KERNEL, case="v1 reorder f=21 x=2 output.upper.x=1").findings
marks = finding.marks
print(svg(Tensor(marks.layout, marks.shape, marks.lower, marks.upper, marks.dtype), marks.wrong))
