"""The report for a terminal. Every string goes through `plain`, so none can act as markup."""

import io
from collections.abc import Iterable, Iterator
from itertools import compress

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..libraries.installed import declared_benchmark
from ..model.findings import Finding
from ..model.report import Report
from . import summary, words
from .job import timeline
from .sections import Bar, Entry, Section, entry, sections, trial_bars
from .speeds import normal_or_slow
from .verdict import TICK, may_be_a_fault, verdict

BAR_CELLS = 18
MARKS = {"error": ("✗", "bold red"), "warning": ("!", "bold yellow"), "note": ("·", "")}
HEADLINE_SPEEDS = 4


def plain(text: str, style: str = "") -> Text:
    return Text(words.inert(text), style=style, overflow="fold")


class Unbroken(Text):
    """A command or a path must survive copying, so it is never broken across lines."""


def render(report: Report, verbose: bool = False, on_screen: bool = False) -> str:
    """On a screen it takes the terminal's width and colours. Elsewhere it is plain."""
    like = Console() if on_screen else None
    coloured = bool(like and like.color_system and not like.legacy_windows and not like.no_color)
    console = Console(
        file=(buffer := io.StringIO()),
        width=min(like.width, words.MAX_WIDTH) if like and like.is_terminal else 100,
        force_terminal=coloured,
        color_system="standard" if coloured else None,
        force_jupyter=False,
        emoji=False,
    )
    for part in _parts(report, verbose, console.width):
        console.print(part, soft_wrap=isinstance(part, Unbroken))
    return "".join(line.rstrip() + "\n" for line in buffer.getvalue().splitlines())


def _parts(report: Report, verbose: bool, width: int) -> Iterator[RenderableType]:
    yield Unbroken.assemble(("mldoctor", "bold"), " · " + words.inert(summary.subject(report)))
    yield ""
    answer = verdict(report)
    if answer.mark:
        style = "green" if answer.mark == TICK else ""
        yield from (_marked(answer.mark, style, plain(answer.text, "bold")), "")
    said = answer.finding
    for finding in report.findings:
        if finding is not said and (verbose or finding.severity != "note"):
            yield from _finding(entry(finding, report.facts))
    if report.combined and (together := trial_bars(report.combined)):
        yield _marked("=", "bold", plain(f"The fixes together, on {report.combined.workload}:"))
        yield from (_bars(together), "")
    if drawn := timeline(report, max(10, min(width - 34, 60))):
        yield from _section(Section(title=drawn.title, rows=tuple(drawn.rows)))
    shown = [section for section in sections(report) if verbose or not section.detail]
    for section in (section for section in shown if not section.detail):
        yield from _section(section)
    notes = [f for f in report.findings if f.severity == "note" and f is not said]
    if not verbose:
        yield from _notes(filter(_is_worth_a_line, notes), report)
    if (speeds := _headline_speeds(report)) and not verbose:
        yield from (_table(speeds), "")
    for section in (section for section in shown if section.detail):
        yield from _section(section)
    has_more = any(c.status == "skipped" for c in report.checks) or not all(
        map(_is_worth_a_line, notes)
    )
    hint = " (-v shows all)" if has_more and not verbose else ""
    yield plain(f"{summary.tally(report)}{hint} · {report.seconds:.1f} s", "dim")
    if answer.next_step:
        yield plain(answer.next_step)


def _is_worth_a_line(note: Finding) -> bool:
    """The verdict points to a note that may be a fault, so that one is always shown."""
    return not note.is_background or may_be_a_fault(note)


def _notes(notes: Iterable[Finding], report: Report) -> Iterator[RenderableType]:
    shown = False
    for note in notes:
        label, said = words.brief(note)
        full, shown = entry(note, report.facts), True
        has_fix = full.fix and not (note.trial and note.trial.reason_code == "kept")
        yield _table([(label, f"{said} {full.fix}" if has_fix else said)])
        if has_fix:
            yield from (Unbroken(f"        {words.inert(line)}", "cyan") for line in full.commands)
    if shown:
        yield ""


def _finding(finding: Entry) -> Iterator[RenderableType]:
    yield _marked(*MARKS[finding.severity], plain(finding.title, "bold"), finding.id)
    yield from (_indent(plain(line)) for line in finding.lines)
    if finding.bars:
        yield _bars(finding.bars)
    yield from (_indent(plain(remark, "dim")) for remark in finding.remarks)
    if finding.fix:
        yield _indent(plain("Fix: ", "bold green") + plain(finding.fix))
    yield from (Unbroken(f"    {words.inert(line)}", "cyan") for line in finding.commands)
    yield ""


def _section(section: Section) -> Iterator[RenderableType]:
    yield plain(section.title, "bold")
    table = Table.grid(padding=(0, 2))
    # rich mismeasures an empty column.
    used = [any(column) for column in zip(*section.rows, strict=True)]
    if section.heading:
        table.add_row(*(plain(cell, "dim") for cell in compress(section.heading, used)))
    for row in section.rows:
        table.add_row(*map(plain, compress(row, used)))
    yield from (_indent(table), "")


def _bars(bars: Iterable[Bar]) -> Padding:
    table = Table.grid(padding=(0, 2))
    for bar in bars:
        cells = "█" * max(1, round(BAR_CELLS * bar.share))
        table.add_row(
            plain(bar.label), plain(cells, "green" if bar.good else "yellow"), plain(bar.text)
        )
    return _indent(table, 4)


def _headline_speeds(report: Report) -> list[tuple[str, ...]]:
    """The first benchmark of the first few frameworks, memory, and the GPU."""
    measured = () if report.facts.untimed or report.comparison else report.facts.benchmarks
    firsts = {m.id.partition(".")[0]: m for m in reversed(measured)}
    chosen = [first for library, first in firsts.items() if library != "cpu"]
    headlines = {m.id: found for m in measured if (found := declared_benchmark(m.id)).headline}
    on_device = [m for m in measured if m.id in headlines and headlines[m.id].on_device]
    shown = [m for m in measured if (m in chosen or m.id in headlines) and m not in on_device]
    shown = shown[:HEADLINE_SPEEDS] + on_device
    rows = ((m.title, words.rate(m.rate, m.unit), normal_or_slow(m, report)) for m in shown)
    return [("" if number else "Speed", *row) for number, row in enumerate(rows)]


def _marked(mark: str, style: str, text: Text, aside: str = "") -> Table:
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    table.add_column(justify="right", overflow="fold")
    table.add_row(plain(mark, style), text, plain(aside, "dim"))
    return table


def _indent(part: RenderableType, columns: int = 2) -> Padding:
    return Padding(part, (0, 0, 0, columns), expand=False)


def _table(rows: Iterable[tuple[str, ...]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for label, *cells in rows:
        table.add_row(plain(label, "bold"), *map(plain, cells))
    return table
