"""Run under `python -S`: does the work of the site module, and prints how long each hook took."""

import os
import site
import sys
import time


def timed(name: str, module: str = "") -> None:
    function = getattr(site, name)

    def timing(*arguments: str) -> object:
        start = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            seconds = time.perf_counter() - start
            file = getattr(sys.modules.get(module), "__file__", "")
            path = os.path.join(*arguments[:2]) if arguments else file
            print("\nmldoctor-hook", seconds, os.fsencode(path or "").hex())

    setattr(site, name, timing)


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path.insert(0, here)  # Python has not, if PYTHONSAFEPATH is set
    scripts = __import__("scripts")
    del sys.modules["scripts"]
    sys.path[:] = [entry for entry in sys.path if entry != here]
    timed("addpackage")
    timed("execsitecustomize", "sitecustomize")
    timed("execusercustomize", "usercustomize")
    scripts.run_start_up_code()
