"""Lists the branches that a default check leaves untaken, in the correct test kernels and those of `pitchspec new`.

python benchmarks/branches_taken.py [FOLDER]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pitchspec.harness.ops.standard.kernels import kernel_files, kernel_text

KERNELS = Path(__file__).resolve().parents[1] / "tests/kernels"


def main(folder):
    for name in kernel_files():
        Path(folder, f"{name}.cl").write_text(kernel_text(name))
    manifests = {
        path.parent: json.loads(path.read_text())["kernels"] for path in sorted(KERNELS.glob("[fs]*/manifest.json"))
    }
    correct = [
        place / each["file"] for place, listed in manifests.items() for each in listed if each["verdict"] == "correct"
    ]
    command = [Path(sys.executable).with_name("pitchspec"), "check", *correct, ".", "--jobs", "2", "--json", "all.json"]
    print(subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()[-1])
    taken = total = 0
    texts = {}
    for result in json.loads(Path(folder, "all.json").read_text())["results"]:
        for file in result["files"]:
            lines = texts.setdefault(file["path"], file["text"].split("\n"))
            for line, conditions in file["branches"].items():
                ways = [bool(count) for counts in conditions for count in counts]
                taken, total = taken + sum(ways), total + len(ways)
                if not all(ways):
                    print(f"{file['name']}:{line}: {''.join('-+'[way] for way in ways)} {lines[int(line) - 1].strip()}")
    print(f"{taken} of {total} branches taken")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
