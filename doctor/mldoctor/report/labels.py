"""Name the examined Python and the configuration file, alike in every result."""

from ..model.report import Report
from ..model.target import Python


def python_line(python: Python) -> str:
    instead = f" (not this project's {python.of_project.path})" if python.of_project else ""
    return f"{python.executable} {python.version}{instead}"


def configuration_remark(report: Report) -> list[str]:
    return [f"settings from {report.configuration}"] if report.configuration else []
