"""The interpreter's own state and speed."""

import ctypes
import sys
from typing import Any, Dict, List, Optional

from mldoctor_worker import native
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    tracemalloc = __import__("_tracemalloc")  # the public module is slow to import
    return {
        "tracemalloc": tracemalloc.is_tracing(),
        "dev_mode": bool(getattr(sys.flags, "dev_mode", False)),
        "tracer": _name(sys.gettrace()),
        "profiler": _name(sys.getprofile()),
        "monitors": _monitors(),
        "allocator": _allocator(),
    }


def _name(hook: Any) -> Optional[str]:
    if hook is None:
        return None
    named = hook if hasattr(hook, "__qualname__") else type(hook)
    return f"{getattr(named, '__module__', None) or '?'}.{named.__qualname__}"


def _monitors() -> List[str]:
    monitoring = getattr(sys, "monitoring", None)  # Python 3.12's successor to settrace
    if monitoring is None:
        return []
    return [monitoring.get_tool(tool) for tool in range(6) if monitoring.get_tool(tool)]


def _allocator() -> Optional[str]:
    names = ["_PyMem_GetCurrentAllocatorName", "_PyMem_GetAllocatorsName"]
    function = native.symbol(getattr(ctypes, "pythonapi", None), names)
    if function is None:
        return None
    function.restype = ctypes.c_char_p
    name = function()
    return name.decode() if name else None


def loop(size: int) -> Workload:
    def step(total: int, number: int) -> int:
        return (total + number * 3) & 255

    def run() -> int:
        total = 0
        for _ in range(size // 50):
            for number in range(50):  # small integers are shared, so nothing is allocated
                total = step(total & 63, number)
        return total

    return run, size


def objects(size: int) -> Workload:
    def run() -> int:
        return len([{"id": number, "name": str(number), "box": [0.5]} for number in range(size)])

    return run, size
