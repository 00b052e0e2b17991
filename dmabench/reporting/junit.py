"""Results as the JUnit XML that CI servers read."""

import json
import re
from xml.etree import ElementTree

from dmabench.results import Report, Verdict

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _legal(text: object) -> str:
    return _NOT_IN_XML.sub("\ufffd", str(text))


def junit_xml(report: Report) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="dmabench")
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in report.environment.as_json().items():
        text = json.dumps(value) if isinstance(value, dict | list) else value
        ElementTree.SubElement(properties, "property", name=name, value=_legal(text))

    for result in report.results:
        case = ElementTree.SubElement(
            suite, "testcase", classname=_legal(result.variant), name=_legal(result.pattern)
        )
        if result.timing:
            case.set("time", f"{result.timing.seconds:.9f}")
        if result.verdict is Verdict.PASS:
            if result.notes:
                notes = "\n".join(f"note: {note}" for note in result.notes)
                ElementTree.SubElement(case, "system-out").text = _legal(notes)
            continue
        tag = "failure" if report.counts_as_failure(result) else "skipped"
        if result.verdict is Verdict.CRASHED:
            tag = "error"
        lines = result.explanation()
        outcome = ElementTree.SubElement(case, tag, message=_legal(f"{result.verdict}: {lines[0]}"))
        outcome.text = _legal("\n".join(lines))
    if report.interrupted:
        case = ElementTree.SubElement(suite, "testcase", classname="dmabench", name="(the rest)")
        ElementTree.SubElement(case, "error", message="the run was interrupted")

    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        suite.set(attribute, str(len(suite.findall(f".//{tag}"))))
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"
