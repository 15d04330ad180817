"""What the program that called mldoctor.diagnose() has done to itself."""

from collections.abc import Iterator

from mldoctor import Facts, Finding, Remedy, Skip, check, known_or

from ..common import LIBRARIES, count
from .pools import POOLED, launch, sizings
from .settings import ROWS

NOT_LIVE = "only mldoctor.diagnose() sees a running program"


@check(
    "live.threads",
    probes=[name for name in POOLED if LIBRARIES[name].file("live.py")],
    scope="examination",
)
def threads(facts: Facts) -> Iterator[Finding]:
    """Finds a thread count, set by the calling program, that makes it slower.

    A call such as torch.set_num_threads(1), perhaps inside an imported module, shows as a pool that
    differs from a new process's. The cost comes from the thread scaling that was measured.
    """
    if facts.live is None:
        raise Skip(NOT_LIVE)
    limits = facts.machine.limits
    for sizing in sizings(facts):
        now, usual = facts.live.threads.get(sizing.probe.name, sizing.threads), sizing.threads
        if now == usual or not (
            now * 1.5 <= min(usual, limits.usable_cores) or now >= 2 * limits.cpus
        ):
            continue
        measured = known_or(facts.measurement(sizing.benchmarks[0]), None)
        rates = measured.scaling if measured else {}
        cost = rates[usual] / rates[now] if now in rates and usual in rates else None
        yield Finding(
            "note" if launch(facts) or (cost or 2) < 1.15 else "warning",
            f"This program has set {sizing.probe.title} to {count(now, 'thread')}; a new one gets {usual}.",
            (
                (f"A matrix multiplication takes {cost or 0:.1f}× as long that way.",)
                if cost
                else ()
            ),
            Remedy(
                "Look for set_num_threads or threadpool_limits, in your code and in what it imports."
            ),
        )


@check("live.settings", scope="examination")
def settings(facts: Facts) -> Iterator[Finding]:
    """Finds a tracer or a debugging mode that the calling program has turned on.

    It looks for what settings.debugging and settings.jit do, in the modules that are already imported.
    """
    if facts.live is None:
        raise Skip(NOT_LIVE)
    for row in ROWS:
        probe = facts.probes.get(row.library)
        from_the_start = probe and probe.values.get(row.state)
        if (state := facts.live.states.get(f"{row.library}.{row.state}")) and not from_the_start:
            yield Finding(
                "warning" if row.established else "note",
                f"{row.subject} is on in this program, and {row.says}.",
                ((f"It is {state}.",) if isinstance(state, str) else ()),
                Remedy("Turn it off before the work that you time."),
            )
