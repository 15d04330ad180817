"""A job that reads its own frames, or runs under a tool that does: introspection.py NAME...

Its output is the same in every run. It runs on Python 3.6 and newer.
"""

import gc
import os
import pstats
import subprocess
import sys
import tempfile
import threading
import time
from unittest import mock

import numpy

WORK_S = 0.8
LOOK_S = 0.25  # long enough for two looks


def repeat(work):
    """Print the results of calling `work` again and again, each of them once."""
    start, results = time.monotonic(), {work()}
    while time.monotonic() - start < WORK_S:
        results.add(work())
    print(sorted(results))


def formula():
    import patsy

    def total(scale):
        terms = " + ".join(f"I(x * scale + {number})" for number in range(60))
        return float(numpy.sum(patsy.dmatrix(terms, {"x": numpy.arange(50.0)})))

    repeat(lambda: total(3))


def evaluates():
    # Like DataFrame.query, this library's function reads the variables of its caller.
    source = """
def query(text):
    names = sys._getframe(1).f_locals
    time.sleep(0.03)
    return eval(text, {}, names)
"""
    library = {"sys": sys, "time": time}
    exec(compile(source, "site-packages/library.py", "exec"), library)

    def select(limit):
        return library["query"]("limit + 1")

    repeat(lambda: select(3))


def executes():
    def define(first=1):
        exec("second = first + 1")
        names = locals()
        first = 5
        time.sleep(LOOK_S)
        return repr(sorted(names.items()))

    repeat(define)


def has_its_own_namespace():
    asked = []

    class Namespace(dict):
        def __iter__(self):
            asked.append("__iter__")
            return super().__iter__()

        def keys(self):
            asked.append("keys")
            return super().keys()

    exec(compile(f"time.sleep({LOOK_S})", __file__, "exec"), globals(), Namespace())
    print(asked)


def has_lazy_attributes():
    asked = []

    class Model:
        __dict__ = property(lambda self: asked.append("__dict__") or {})
        pause = property(lambda self: asked.append("pause") or LOOK_S)

        def __getattr__(self, name):
            asked.append(name)
            return 0

        def run(self):
            time.sleep(self.pause + self.missing)

    Model().run()
    print(asked)


def mocks_files():
    with mock.patch("builtins.open") as opened, mock.patch("os.replace") as replaced:
        time.sleep(WORK_S)
    print(opened.call_count, replaced.call_count)


def has_finalizers():
    threads = set()

    class Cycle:
        def __del__(self):
            threads.add(threading.get_ident())

    def leave_garbage():
        cycle = Cycle()
        cycle.itself = cycle
        time.sleep(0.02)
        return 0

    gc.set_threshold(10)
    repeat(leave_garbage)
    gc.collect()
    print(threads == {threading.get_ident()})


def sums(size=100):
    """The work that the tools below run. With so many calls, most looks find the tool at work."""
    repeat(lambda: add(size, add(size, add(size, 1))))
    print(multiply(numpy.ones((size, size))))


def add(first, second):
    return first + second


def multiply(matrix):
    return (matrix @ matrix).sum()


def traces():
    events = []

    def tracer(frame, event, argument):
        if frame.f_code is not add.__code__:
            return None
        events.append((event, frame.f_lineno))
        time.sleep(LOOK_S)
        return tracer

    sys.settrace(tracer)
    total = add(1, 2)
    sys.settrace(None)
    print(total, events)


def run_under(*tool, **options):
    subprocess.run([sys.executable, "-m", *tool, __file__, "sums"], check=True, **options)


def under_pdb():
    commands = "break multiply\ncontinue\nup\np size\ndown\nclear 1\ncontinue\nquit\n"
    run_under("pdb", input=commands.encode())


def under_profile():
    profile_with("profile")


def under_cprofile():
    profile_with("cProfile")


def profile_with(module):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "profile")
        run_under(module, "-o", path)
        calls = pstats.Stats(path).stats
    print(sorted(key[2] for key in calls if key[0] == __file__))
    print([key[2] for key in calls if "mldoctor-" in key[0]])


def under_coverage():
    with tempfile.TemporaryDirectory() as folder:
        data = "--data-file=" + os.path.join(folder, "data")
        run_under("coverage", "run", "--branch", data)
        subprocess.run([sys.executable, "-m", "coverage", "report", "-m", data], check=True)


JOBS = [
    *(formula, evaluates, executes, has_its_own_namespace, has_lazy_attributes, mocks_files),
    *(has_finalizers, traces, under_pdb, under_profile, under_cprofile, under_coverage),
]

if __name__ == "__main__":
    if sys.argv[1] == "list":
        sys.exit(print(*(job.__name__ for job in JOBS)))
    for name in sys.argv[1:]:
        globals()[name]()
        sys.stdout.flush()
