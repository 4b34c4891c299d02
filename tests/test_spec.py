"""The specification, the code and the tests agree on the rules' labels, and the generated blocks are current."""

import ast
import re
import subprocess
import sys

from pitchspec.device.sanitizer.reports import _WORDS
from pitchspec.harness.model.rules import RULES as RULES_BY_KIND
from support import ROOT

SPEC = (ROOT / "SPEC.md").read_text(encoding="utf-8")
LABEL = r"[a-z][a-z0-9]*\.[a-z_]+"
WITH_PARTS = "\n".join([SPEC, *(part.read_text(encoding="utf-8") for part in sorted((ROOT / "spec").glob("*.md")))])
RULES = re.findall(rf"^\*\*`({LABEL})`\*\* ", WITH_PARTS, re.MULTILINE)


def nodes(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]


def strings(found):
    return {node.value for node in found if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def calls(found, function):
    return [node for node in found if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(function)]


def test_the_generated_blocks_are_current(tmp_path):
    texts = {part.name: part.read_text(encoding="utf-8") for part in (ROOT / "spec").glob("*.md")}
    for name, text in texts.items():
        (tmp_path / name).write_text(re.sub(r"(<!-- begin \S+ -->\n)", r"\1stale\n", text), encoding="utf-8")
    subprocess.run([sys.executable, ROOT / "docs/generate", tmp_path], check=True)
    for name, text in texts.items():
        assert (tmp_path / name).read_text(encoding="utf-8") == text, f"{name} is stale: run `python docs/generate`"


def test_each_kind_of_finding_cites_the_first_sentence_of_its_rule():
    paragraphs = [" ".join(paragraph.split()) for paragraph in SPEC.split("\n\n")]
    for kind, (label, text) in RULES_BY_KIND.items():
        (stated,) = (each for each in paragraphs if each.startswith(f"**`{label}`** {text}"))
        assert stated.endswith(f"The finding is `{kind}`.")


def test_every_kind_of_finding_has_a_rule():
    found = nodes("harness", "device")
    made = [call for name in ("Fault", "BadLaunch", "Mistake", "_fault") for call in calls(found, name)]
    kinds = strings(call.args[0] for call in made if call.args) | set(_WORDS)
    kinds |= strings(
        each.value for call in calls(found, "fault._replace") for each in call.keywords if each.arg == "kind"
    )
    assert {"hang", "data_race", "host_race", "stale_output_read"} <= kinds
    assert kinds - {""} <= RULES_BY_KIND.keys()


def test_the_rules_are_those_that_tests_mark():
    marked = strings(label for mark in calls(nodes("tests"), "mark.rule") for label in mark.args)
    assert sorted(RULES) == sorted(marked)


def test_every_raised_label_is_a_rule():
    # The reference also hands labels to helpers, so there any string of that form counts.
    raised = {text for text in strings(nodes("reference")) if re.fullmatch(LABEL, text)}
    raised |= strings(call.args[0] for call in calls(nodes("device", "harness"), "SpecError"))
    assert "conv.groups" in raised
    assert raised - set(RULES) == set()


def test_every_label_that_the_text_cites_is_a_rule():
    assert set(re.findall(rf"`({LABEL})`", WITH_PARTS)) == set(RULES)


def test_every_erratum_is_listed():
    listed = re.findall(r"^\| ([LK]\d+) \|", WITH_PARTS, re.MULTILINE)
    assert listed == [f"L{n}" for n in range(1, 26)] + [f"K{n}" for n in range(1, 17)]
