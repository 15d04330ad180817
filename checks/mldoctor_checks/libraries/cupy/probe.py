"""CuPy, which is always a GPU build."""

from typing import Any, Dict

import cupy

from mldoctor_worker import accelerator
from mldoctor_worker.serve import brief


def probe() -> Dict[str, Any]:
    runtime = cupy.cuda.runtime
    support: Dict[str, Any] = {"build": "rocm" if getattr(runtime, "is_hip", False) else "cuda"}
    try:  # is_available() would hide the reason
        major, minor = divmod(runtime.runtimeGetVersion(), 1000)
        support["runtime"] = f"{major}.{minor // 10}"
        support["visible"] = runtime.getDeviceCount()
    except Exception as error:
        support.update(visible=0, message=brief(error))

    def product() -> float:
        ones = cupy.ones((8, 8), "float32")
        return float((ones @ ones).sum())

    return {"gpu": accelerator.tried(support, product)}
