"""What to ask ToyKit in the program that called mldoctor.diagnose()."""

QUESTIONS = {
    "threads": lambda toykit: toykit.threads,
    "tracing": lambda toykit: toykit.tracing,
}
