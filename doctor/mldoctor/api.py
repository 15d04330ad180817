"""The functions that a program calls."""

import os
import sys
from collections.abc import Iterable

from .errors import PreflightError, UsageError
from .model.options import Options
from .model.report import Report
from .report.redact import redacted

AnyPath = str | os.PathLike[str]


def diagnose(
    python: AnyPath | None = None,
    *,
    quick: bool = False,
    deep: bool = False,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    data: AnyPath | Iterable[AnyPath] = (),
    budget: float | None = None,
    redact: bool = True,
) -> Report:
    """Examine a Python, as the `mldoctor` command does, and return the report. It prints nothing.

    Without `python` it examines this one, and also sees the calling program's live state.
    Raises ValueError for a bad argument, and RuntimeError if the Python cannot be examined.
    """
    from .commands.diagnose import examine
    from .gather.live import observe
    from .registry import Registry

    if quick and deep:
        raise UsageError("quick and deep exclude each other")
    if budget is not None and not budget > 0:
        raise UsageError("budget is a number of seconds above 0")
    options = Options(
        python=sys.executable if python is None else os.fspath(python),
        mode="quick" if quick else "deep" if deep else "default",
        only=_several(only),
        skip=_several(skip),
        keep=_several(keep),
        data=_several(data),
        budget_s=budget,
    )
    report = examine(options, Registry.installed(), live=observe() if python is None else None)
    return redacted(report) if redact else report


def preflight(
    *require: str,
    files: AnyPath | Iterable[AnyPath] = (),
    python: AnyPath | None = None,
    fail_on: str = "error",
    skip: str | Iterable[str] = (),
    extras: str | Iterable[str] = (),
    groups: str | Iterable[str] = (),
) -> Report:
    """Check requirements and the quick checks, as `mldoctor preflight` does. It reads no configuration.

    Raises PreflightError if the machine is not fit, and ValueError for a malformed requirement.
    """
    from .commands import preflight as command
    from .process.pool import worker_pool
    from .report import render
    from .requirements.specs import parse_all

    if fail_on not in ("error", "warning", "never"):
        raise UsageError(f"fail_on is error, warning or never, not {fail_on!r}")
    specs = [spec for given in require for spec in _several(given)]
    needs = parse_all(specs, _several(files), _several(extras), _several(groups))
    target = sys.executable if python is None else os.fspath(python)
    options = Options(python=target, mode="quick", skip=_several(skip))
    with worker_pool() as pool:
        report = redacted(command.preflight(needs, options, pool, fail_on))
    if report.gating(fail_on) or any(check.status == "failed" for check in report.checks):
        raise PreflightError(render(report, "text", fail_on=fail_on).rstrip(), report)
    return report


def _several(given: AnyPath | Iterable[AnyPath]) -> tuple[str, ...]:
    return tuple(map(str, [given] if isinstance(given, str | os.PathLike) else given))
