"""An account of where a job's time goes, for when no fault explains it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mldoctor import Finding, Remedy

from ..common import LIBRARIES, listed
from .metrics import JobMetrics
from .samples import (
    CallSite,
    duration,
    heaviest,
    location,
    matches,
    median,
    passes,
    user_above,
)

if TYPE_CHECKING:
    from mldoctor.model.profile import Sample

SampleShares = list[tuple["Sample", float]]  # each with its share of the job's time
OTHER_CODE = "other code"
LEAST_BACKWARD_SHARE = 0.05
LEAST_COMPILED_SAMPLES = 8
ADVICE_SHARE = 0.2  # of the time, in one function
PACKAGE_SHARE = 0.6
NOTABLE_PADDING = 20  # per cent


class Function(NamedTuple):
    name: str
    share: float
    advice: str | None = None


def account(job: JobMetrics, state: str, evidence: Sequence[str] = ()) -> Finding:
    """`state` says how busy the job keeps the machine."""
    if not job.sampled.has_profile:
        return Finding("note", f"Could not see the job's code. {state}", tuple(evidence))
    sentences = [_outcome_of_trials(job), *(_step(job) or _busiest_line(job, job.sampled.stacks))]
    compiled = _compiled_shares(job)
    function = _busiest_function(job, compiled)
    if function:
        sentences.append(f"{function.share:.0%} of the time goes to the function {function.name}.")
    advised = function if function and function.advice else None
    return Finding(
        "note",
        " ".join(filter(None, sentences)) or state,
        (state, *evidence, *(() if advised else ["No known fault explains this time."])),
        Remedy(advised.advice if advised and advised.advice else _next_step(job, compiled)),
        share=round(advised.share, 3) if advised else None,
        subject=advised.name if advised else None,
        location=location(job.sampled.stacks),
    )


def _outcome_of_trials(job: JobMetrics) -> str:
    tried = [(hit.rule.severity, hit.trial.verdict) for hit in job.hits if hit.trial]
    if ("note", "confirmed") in tried:
        return "The only gain that was found can change the results."
    return "No known problem was confirmed." if tried else ""


def _busiest_line(job: JobMetrics, samples: Sequence["Sample"]) -> list[str]:
    (place, call), total_s = heaviest(
        ((s.activity.place, s.activity.call), s.seconds) for s in samples
    )
    own = [s for s in samples if (s.activity.place, s.activity.call) == (place, call)]
    if not (place or call):
        return []
    sentences = [
        f"{job.sampled.share_of(own):.0%} of the time goes to {' at '.join(filter(None, [call, place]))}."
    ]
    stack = max(own, key=lambda sample: sample.seconds).stack
    if (index := user_above(stack, len(stack))) is not None:
        site = CallSite(job.job, stack, index)
        if often := site.how_often(total_s):
            sentences.append(
                f"It runs {', on '.join(filter(None, [often, site.how_large if site.size != 1 else '']))}."
            )
        if site.slowing:
            first, last = map(duration, site.slowing)
            sentences.append(f"Its calls keep getting slower, from {first} to {last}.")
    return sentences


def _step(job: JobMetrics) -> list[str]:
    """The parts of a training step, if the job trains."""
    patterns = [pair for library in LIBRARIES.values() for pair in library.rules().step.items()]
    parts: dict[str, list[Sample]] = defaultdict(list)
    for sample in job.sampled.stacks:
        names = (name for name, pattern in patterns if passes(sample.stack, pattern))
        parts[next(names, OTHER_CODE)].append(sample)
    shares = {name: job.sampled.share_of(samples) for name, samples in parts.items()}
    if shares.get("backward", 0) < LEAST_BACKWARD_SHARE:
        return []
    ranked = sorted(shares, key=lambda name: -shares[name])
    split = listed(f"{name} {shares[name]:.0%}" for name in ranked if shares[name] >= 0.005)
    lines = job.job.measured.lines if job.job.measured else ()
    timed = [s for line in lines for c in line.calls if c.function == "backward" for s in c.seconds]
    took = f"takes about {duration(median(timed) / shares['backward'])}" if timed else "goes to"
    sentences = [f"A training step {took}: {split}."]
    if batch := _usual(job, ".batch"):
        sentences.append(f"The batch size is {batch}.")
    if (padding := _usual(job, ".padding")) >= NOTABLE_PADDING:
        sentences.append(f"{padding}% of the tokens are padding.")
    if ranked[0] == OTHER_CODE:
        sentences += _busiest_line(job, parts[OTHER_CODE])
    return sentences


def _usual(job: JobMetrics, ending: str) -> int:
    """The number that --deep saw most often for a value, or 0."""
    seen = [
        (v, o.looks) for o in job.job.seen_inside for n, v in o.values.items() if n.endswith(ending)
    ]
    usual = heaviest(seen)[0] if seen else ""
    return int(usual) if usual.isdecimal() else 0


def _busiest_function(job: JobMetrics, compiled_shares: SampleShares) -> Function | None:
    """The function that a library has advice for, or else the compiled one, if it holds much of the time."""
    compiled: dict[str, float] = defaultdict(float)
    for sample, share in compiled_shares:
        compiled[sample.activity.call] += share
    compiled.pop("", None)
    in_python: dict[str, float] = defaultdict(float)
    for sample in job.sampled.stacks:
        for name in {frame.function for frame in sample.stack if frame.origin == "library"}:
            in_python[name] += job.sampled.share_of([sample])
    advice = [pair for library in LIBRARIES.values() for pair in library.rules().advice.items()]
    functions = [Function(name, share) for name, share in compiled.items()]
    functions += [
        Function(name, share, text)
        for name, share in (*compiled.items(), *in_python.items())
        for pattern, text in advice
        if matches(f"^({pattern})$", name)
    ]
    functions = [function for function in functions if function.share >= ADVICE_SHARE]
    return max(functions, key=lambda f: (f.advice is not None, f.share), default=None)


def _compiled_shares(job: JobMetrics) -> SampleShares:
    """Each sample with compiled frames, and its share of the job.

    They cover only moments of the run. So they divide the time of a line, and the other samples give that time.
    """
    by_place: dict[str, list[Sample]] = defaultdict(list)
    for sample in job.job.samples(job.job.compiled):
        if sample.activity.role != "loader" and not sample.activity.is_asleep:
            by_place[sample.activity.place].append(sample)
    found = []
    for place, samples in by_place.items():
        if (count := sum(sample.samples for sample in samples)) >= LEAST_COMPILED_SAMPLES:
            share = job.sampled.share_of(s for s in job.sampled.stacks if s.activity.place == place)
            found += [(sample, share * sample.samples / count) for sample in samples]
    return found


def _next_step(job: JobMetrics, compiled_shares: SampleShares) -> str:
    """Time that is spent inside one package may come from its release."""
    in_python = [(sample, job.sampled.share_of([sample])) for sample in job.sampled.stacks]
    kinds = (
        ("compiled", "the compiled code of", compiled_shares),
        ("library", "the package", in_python),
    )
    for origin, words, shares in kinds:
        owners = [(_package(sample, origin), share) for sample, share in shares]
        package, share = heaviest(owners) if owners else ("", 0)
        if package and share >= PACKAGE_SHARE and job.job.observations is not None:
            return (
                f"{share:.0%} of the time is in {words} {package}. "
                "`mldoctor tune --download` tries other settings, and its newest release."
            )
    if job.job.python and job.job.observations is None:
        return "To measure its calls, types and options too, run `mldoctor watch --deep`."
    return "Look at that code first, or try `mldoctor tune`."


def _package(sample: "Sample", origin: str) -> str:
    """The package of the first such frame under the user's code."""
    below = sample.stack[user_above(sample.stack, len(sample.stack)) or 0 :]
    return next((frame.package for frame in below if frame.origin == origin and frame.package), "")
