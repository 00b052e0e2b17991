"""Results as the JUnit XML that CI servers read."""

import json
import re
from xml.etree import ElementTree

from dmabench.reporting.groups import shown_groups
from dmabench.results import Report, Result, Verdict

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _legal(text: object) -> str:
    return _NOT_IN_XML.sub("\ufffd", str(text))


def junit_xml(report: Report) -> bytes:
    """The groups are the suite's first properties, and each failure's text begins with its own."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="dmabench")
    properties = ElementTree.SubElement(suite, "properties")
    summaries = []
    summary_of: dict[int, str] = {}  # by the place of a case
    for shown in shown_groups(report) if report.groups else ():
        facts = (f"{name}: {text}" for name, text in shown.facts() + shown.saved())
        summaries.append(summary := "\n  ".join([shown.title, *facts]))
        summary_of |= dict.fromkeys(shown.group.cases, summary)
        name = f"group {shown.number}"
        ElementTree.SubElement(properties, "property", name=name, value=_legal(summary))
    for name, value in report.environment.as_json().items():
        text = json.dumps(value) if isinstance(value, dict | list) else value
        ElementTree.SubElement(properties, "property", name=name, value=_legal(text))

    for place, result in enumerate(report.results):
        suite.append(_test_case(report, result, summary_of.get(place)))
    if report.interrupted:
        case = ElementTree.SubElement(suite, "testcase", classname="dmabench", name="(the rest)")
        ElementTree.SubElement(case, "error", message="the run was interrupted")
    if summaries:
        ElementTree.SubElement(suite, "system-out").text = _legal("\n".join(summaries))

    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        suite.set(attribute, str(len(suite.findall(f".//{tag}"))))
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"


def _test_case(report: Report, result: Result, group: str | None) -> ElementTree.Element:
    """A known failure is a skip, which is how pytest writes an expected one."""
    case = ElementTree.Element(
        "testcase", classname=_legal(result.variant), name=_legal(result.pattern)
    )
    if result.timing:
        case.set("time", f"{result.timing.seconds:.9f}")
    if result.verdict is Verdict.PASS:
        if result.notes:
            notes = "\n".join(f"note: {note}" for note in result.notes)
            ElementTree.SubElement(case, "system-out").text = _legal(notes)
        return case
    tag = "skipped"
    if report.counts_as_failure(result):
        tag = "error" if result.verdict is Verdict.CRASHED else "failure"
    lines = result.explanation()
    message = ": ".join([f"{'known ' if result.known else ''}{result.verdict}", *lines[:1]])
    outcome = ElementTree.SubElement(case, tag, message=_legal(message))
    outcome.text = _legal("\n".join([group, *lines] if group else lines))
    return case
