"""PyTensor and Theano, which compile their own code and fall back quietly when they cannot."""

from collections.abc import Iterator

from mldoctor import Experiment, Facts, Finding, ProbeResult, Remedy, Skip, check

LIBRARIES = ("pytensor", "theano")


def _installed(facts: Facts) -> list[ProbeResult]:
    if found := [facts.probes[name] for name in LIBRARIES if name in facts.probes]:
        return found
    raise Skip("neither PyTensor nor Theano was examined")


def _flags(facts: Facts, probe: ProbeResult) -> tuple[str, dict[str, str]]:
    """The library's variable, and its flags by name."""
    variable = f"{probe.name.upper()}_FLAGS"
    flags = filter(None, facts.variables.get(variable, "").split(","))
    return variable, {flag.partition("=")[0].strip(): flag for flag in flags}


def _with_flags(text: str, variable: str, flags: dict[str, str]) -> Remedy:
    return (
        Remedy(text, set={variable: ",".join(flags.values())})
        if flags
        else Remedy(text, unset=(variable,))
    )


@check("tensor.no-compiler", probes=LIBRARIES)
def no_compiler(facts: Facts) -> Iterator[Finding]:
    """Finds a PyTensor or Theano that has no C++ compiler.

    Without one they run each element of an expression through Python, hundreds of times more slowly.
    PyTensor 3 compiles with Numba and needs none.
    """
    for probe in _installed(facts):
        if not probe.values["compiler"] and not probe.values["numba"]:
            variable, flags = _flags(facts, probe)
            flag = flags.pop("cxx", None)
            cause = f"{variable} has {flag}, so {probe.title}" if flag else probe.title
            yield Finding(
                "warning",
                f"{cause} has no C++ compiler, and runs its operations in Python.",
                remedy=_with_flags(
                    "Remove the flag, so that it finds the compiler.", variable, flags
                )
                if flag
                else Remedy(
                    f"Install g++ (conda-forge calls it gxx), and clear any cxx in ~/.{probe.name}rc."
                ),
                experiment=Experiment((f"{probe.name}.elementwise",)),
                explains=(f"{probe.name}.",),
            )


@check("tensor.no-blas", probes=LIBRARIES)
def no_blas(facts: Facts) -> Iterator[Finding]:
    """Finds a PyTensor or Theano that is not linked to a BLAS.

    Installed with pip, they usually call NumPy's BLAS instead. That costs little for large
    products, so it is a note unless it measures slow.
    """
    for probe in _installed(facts):
        values = probe.values
        if values["compiler"] and not values["blas_linked"] and not values["numba"]:
            yield Finding(
                "note",
                f"{probe.title} is not linked to a BLAS, so it calls NumPy's.",
                remedy=Remedy(f"Install {probe.name} from conda-forge, which links one."),
                experiment=Experiment((f"{probe.name}.matmul",), method="yardstick", at_least=2),
            )


@check("tensor.float64", probes=LIBRARIES)
def float64(facts: Facts) -> Iterator[Finding]:
    """Finds PyTensor or Theano computing in float64 by default.

    It is their default, and takes about twice as long as float32. Samplers need the precision and
    neural networks do not, so it is a note. The gain is measured with --deep or --only.
    """
    for probe in _installed(facts):
        variable, flags = _flags(facts, probe)
        if probe.values["float_type"] == "float64" and "floatX" not in flags:
            experiment = Experiment(
                (f"{probe.name}.matmul", f"{probe.name}.matmul-float32"), "note", "rewrite"
            )
            text = (
                f"floatX=float32 in {variable} is faster, but changes the results. It is exact "
                "enough for most neural networks, and not for samplers."
            )
            yield Finding(
                "note",
                f"{probe.title} computes in float64 by default.",
                remedy=Remedy(text),
                experiment=experiment if facts.thorough else None,
                background=True,
            )
