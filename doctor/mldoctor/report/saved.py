"""A report as JSON, and as a block of text that survives being pasted."""

import base64
import json
import zlib
from typing import Any

import msgspec
from msgspec.structs import replace

from ..model.findings import Finding
from ..model.report import DESELECTED, IGNORED, SCHEMA_VERSION, CheckResult, Report

BEGIN = "-----BEGIN MLDOCTOR REPORT-----"
END = "-----END MLDOCTOR REPORT-----"
# What Markdown says in place of that block. The reader looks for these, so they must not change.
SHORT = "saved with --short"
NO_DATA = "The data is left out, to fit a ticket."


def to_data(report: Report) -> dict[str, Any]:
    data = msgspec.to_builtins(report, str_keys=True)
    benchmarks = data["facts"].pop("benchmarks")
    return {"schema_version": SCHEMA_VERSION, **data, "benchmarks": benchmarks}


def from_data(data: dict[str, Any]) -> Report:
    facts = {**data["facts"], "benchmarks": data["benchmarks"]}
    report = msgspec.convert({**data, "facts": facts}, Report, str_keys=True)
    return replace(
        report,
        checks=tuple(map(_check_with_code, report.checks)),
        findings=tuple(map(_finding_with_code, report.findings)),
    )


# Reports from before reason codes have only these words.
def _check_with_code(check: CheckResult) -> CheckResult:
    if check.reason == DESELECTED:
        return replace(check, reason_code="deselected")
    return (
        replace(check, reason_code="ignored") if (check.reason or "").startswith(IGNORED) else check
    )


def _finding_with_code(finding: Finding) -> Finding:
    if finding.trial and (finding.trial.reason or "").endswith("(--keep)"):
        return replace(finding, trial=replace(finding.trial, reason_code="kept"))
    return finding


def to_json(report: Report) -> str:
    return json.dumps(to_data(report), indent=2) + "\n"


def to_block(report: Report) -> str:
    """The JSON, compressed. zlib's checksum tells a damaged paste from a whole one."""
    packed = zlib.compress(json.dumps(to_data(report), separators=(",", ":")).encode(), 9)
    return f"{BEGIN}\n{base64.encodebytes(packed).decode()}{END}"


def schema() -> dict[str, Any]:
    """The JSON Schema of `to_data`, which is published as docs/report.schema.json."""
    definitions = msgspec.json.schema(Report)["$defs"]
    report = definitions.pop("Report")
    report["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    report["properties"]["benchmarks"] = definitions["Facts"]["properties"].pop("benchmarks")
    report["required"] += ["schema_version", "benchmarks"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **report,
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
