"""Orders a report for Markdown and HTML: the answer, the environment, and then the folded rest."""

import textwrap

from ..model.record import Record
from ..model.report import Report
from . import words
from .sections import ENVIRONMENT, Entry, Row, Section, entry, sections

MAX_LINES, WIDTH = 28, 100  # of the environment; Markdown's fence takes two more lines
MORE_ENVIRONMENT = "More about the environment"
LABEL_WIDTH = 13
NO_BREAK = "\0"  # which no inert text holds


class Page(Record, frozen=True, kw_only=True):
    faults: tuple[Entry, ...]  # errors and warnings
    notes: tuple[Entry, ...]
    answer: tuple[Section, ...]  # where a job's time goes, or how the sides differ
    environment: tuple[Row, ...]
    folded: tuple[Section, ...]


def page_of(report: Report) -> Page:
    entries = [entry(finding, report.facts) for finding in report.findings]
    answer, folded = [], []
    shown: list[Row] = []
    for section in sections(report):
        if section.title == ENVIRONMENT:
            shown, rest = _fitted(section.rows)
            folded += [Section(title=MORE_ENVIRONMENT, rows=tuple(rest))] if rest else []
        elif section.is_answer and not section.detail:
            answer.append(section)
        elif not section.terminal_only:
            folded.append(section)
    return Page(
        faults=tuple(each for each in entries if each.severity != "note"),
        notes=tuple(each for each in entries if each.severity == "note"),
        answer=tuple(answer),
        environment=tuple(shown),
        folded=tuple(folded),
    )


def aligned(row: Row) -> list[str]:
    """Lay out a label and its text. Lines break after commas, where they can."""
    label, text = map(words.inert, row)
    lines = textwrap.wrap(
        ", ".join(map(_unbroken, text.split(", "))),
        WIDTH,
        initial_indent=f"{label:<{LABEL_WIDTH - 1}} ",
        subsequent_indent=" " * LABEL_WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace(NO_BREAK, " ") for line in lines]


def _unbroken(part: str) -> str:
    return part.replace(" ", NO_BREAK) if len(part) < WIDTH // 2 else part


def _fitted(rows: tuple[Row, ...]) -> tuple[list[Row], list[Row]]:
    """Split the rows into those that fit into the block, and the rest."""
    shown, rest, room = [], [], MAX_LINES
    for row in rows:
        if (lines := len(aligned(row))) <= room:
            shown.append(row)
            room -= lines
        else:
            rest.append(row)
    return shown, rest
