"""The state of the program that calls `diagnose`. It looks only at modules already imported."""

import sys

from ..errors import ignoring
from ..libraries.installed import installed_libraries
from ..model.target import Live


def observe() -> Live:
    threads, states = {}, {}
    for name, library in installed_libraries().items():
        module = sys.modules.get(library.probe.module or "sys")
        live = module and library.imported("live")
        for key, question in live.QUESTIONS.items() if live else ():
            with ignoring(Exception):  # another version, or half imported
                answer = question(module)
                if key != "threads":
                    states[f"{name}.{key}"] = answer
                elif answer > 0:  # 0 is automatic
                    threads[name] = answer
    return Live(threads, states)
