"""The JUnit XML report: a suite for each device, and a test case for each result. It follows junit-10.xsd."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pitchspec.harness.model.report import Report, shortcoming
from pitchspec.harness.model.result import Result
from pitchspec.harness.model.wording import detail_lines, printable

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_COUNTS = {"failures": "failed", "errors": "error", "skipped": "skipped"}


def to_junit(report: Report) -> str:
    results = list(report.results)
    # A consumer sees only test cases, so what is wrong with the run as a whole must be one.
    if reason := shortcoming(report):
        results.append(Result(name="the run", status="error", reason=reason))
    root = Element("testsuites", _totals(results), name="pitchspec")
    del root.attrib["skipped"]  # The schema has it on each suite only.
    for device in dict.fromkeys(result.device for result in results):
        own = [result for result in results if result.device == device]
        suite = SubElement(root, "testsuite", _totals(own), name=device or "pitchspec")
        properties = SubElement(suite, "properties")
        for name, value in {"seed": report.seed, "partial": str(report.partial).lower(), **report.versions}.items():
            SubElement(properties, "property", name=name, value=str(value))
        suite.extend(map(_test_case, own))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(tostring(root, "unicode"))}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    counts = {name: str(sum(result.status == status for result in results)) for name, status in _COUNTS.items()}
    return {"tests": str(len(results)), **counts, "time": f"{sum(result.seconds for result in results):.3f}"}


def _test_case(result: Result) -> Element:
    case = Element("testcase", classname=result.device or "pitchspec", name=result.name, time=f"{result.seconds:.3f}")
    details = "\n".join(detail_lines(result, coverage=True))
    if result.status == "passed":
        SubElement(case, "system-out").text = details
    elif result.findings:
        first = result.findings[0]
        SubElement(case, _TAGS[result.status], type=first.kind, message=first.message).text = details
    else:
        SubElement(case, _TAGS[result.status], message=result.reason.partition("\n")[0]).text = details
    return case
