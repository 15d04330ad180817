"""The CPU's clock and peak arithmetic rate, measured with two short loops of machine code.

A data sheet cannot give either on a virtual machine, which hides the turbo clock, the number of
multiply-add units, and which CPUs share a core. For x86-64 outside Windows.
"""

import ctypes
import mmap
import sys
import threading
from typing import Any, Callable, List

from .timing import Workload

ACCUMULATORS = 12  # enough independent sums to hide the latency of two multiply-add units
MULTIPLY = b"\x48\x0f\xaf\xc0"  # imul rax, rax: three cycles on every Core, Xeon and Zen
CLEAR_VECTORS = b"\xc5\xfc\x77"  # vzeroall

_mapped: List[mmap.mmap] = []


def multiply_add(register: int, bits: int) -> bytes:
    """vfmadd231ps with one vector register as all three operands."""
    selector = 0x42 if register >= 8 else 0xE2
    second = (~register & 15) << 3 | 0x05
    operation = bytes([0xB8, 0xC0 | (register & 7) * 9])
    if bits == 512:
        return bytes([0x62, selector | 0x10, second, 0x48]) + operation
    return bytes([0xC4, selector, second]) + operation


def _loop(body: bytes, around: bytes = b"") -> Callable[[int], Any]:
    """A C function that runs `body` as many times as its argument says."""
    if sys.platform == "win32":
        raise OSError("Windows passes arguments in other registers")
    body += b"\x48\xff\xcf\x0f\x85"  # dec rdi; jnz
    back = (-len(body) - 4).to_bytes(4, "little", signed=True)
    code = around.ljust(64, b"\x90") + body + back + around + b"\xc3"  # nop to align; ret
    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    page.write(code)
    _mapped.append(page)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    libc = ctypes.CDLL(None, use_errno=True)
    executable = mmap.PROT_READ | mmap.PROT_EXEC
    if libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE), executable):
        raise OSError(ctypes.get_errno(), "this system does not run generated code")
    return ctypes.CFUNCTYPE(None, ctypes.c_int64)(address)


def clock(size: int) -> Workload:
    loop = _loop(MULTIPLY * 10)
    return lambda: loop(size), 30 * size


_peak = {"bits": 256, "threads": 1}


def set_width(bits: int) -> None:
    _peak["bits"] = bits


def set_threads(count: int) -> None:
    _peak["threads"] = count


def peak(size: int) -> Workload:
    bits, count = _peak["bits"], _peak["threads"]
    loop = _loop(b"".join(multiply_add(n, bits) for n in range(ACCUMULATORS)), CLEAR_VECTORS)

    def run() -> None:
        threads = [threading.Thread(target=loop, args=(size,)) for _ in range(count - 1)]
        for thread in threads:
            thread.start()
        loop(size)
        for thread in threads:
            thread.join()

    return run, count * size * ACCUMULATORS * (bits // 32) * 2
