"""The only changes to a worker's environment: those that keep it from leaving traces."""

import contextlib
import functools
import os
import sys

CACHES = (
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "JAX_COMPILATION_CACHE_DIR",
    "KERAS_HOME",
    "MPLCONFIGDIR",
    "NUMBA_CACHE_DIR",
    "TEMP",
    "TMP",
    "TMPDIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "XDG_CACHE_HOME",
)


@functools.lru_cache(maxsize=None)
def leave_none(scratch: str) -> None:
    # Keras writes a configuration file if it finds none, and must still obey the user's.
    keras = os.environ.get("KERAS_HOME", os.path.expanduser(os.path.join("~", ".keras")))
    with contextlib.suppress(OSError):
        with open(os.path.join(keras, "keras.json"), "rb") as users:
            settings = users.read()
        with open(os.path.join(scratch, "keras.json"), "xb") as copy:
            copy.write(settings)
    os.environ.update(dict.fromkeys(CACHES, scratch))
    for flags in ("THEANO_FLAGS", "PYTENSOR_FLAGS"):
        # The last mention of a flag wins.
        os.environ[flags] = os.environ.get(flags, "") + f",compiledir='{scratch}/compiled'"
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
