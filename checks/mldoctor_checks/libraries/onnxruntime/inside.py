"""What `watch --deep` sees of the running session's options."""

import sys
from typing import Any, Dict


def look(stack: Any) -> Dict[str, Any]:
    variables = stack.variables_of("onnxruntime_inference_collection.py", "run")
    if not variables:
        return {}
    # The session's methods, and the types of its inputs, could be the job's own code.
    session, feed = variables["self"], variables["input_feed"]
    options = stack.attribute(session, "_sess_options")
    first = stack.attribute(session, "_inputs_meta")[0].shape
    given = next(iter(dict.values(feed)), None) if issubclass(type(feed), dict) else None
    shape: Any = (
        given.shape if given is not None and type(given) is sys.modules["numpy"].ndarray else ()
    )
    return {
        "threads": options.intra_op_num_threads,
        "optimisation": options.graph_optimization_level.name,
        "profiling": options.enable_profiling,
        "on_cpu": stack.attribute(session, "_providers") == ["CPUExecutionProvider"],
        "batch": shape[0] if len(shape) > 1 else 0,
        "any_batch": bool(first) and not isinstance(first[0], int),
    }
