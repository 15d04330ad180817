"""Which environment variables are recorded, and which may never be taken away."""

import re
from collections.abc import Mapping

from ..model.record import printable
from ..redaction.values import SECRET_VARIABLE

# The values of these enter the report. No other variable's does, unless a probe asks for it.
RECORDED = re.compile(
    r"""
    (OMP|GOMP|KMP|MKL|OPENBLAS|GOTO|BLIS|VECLIB|NUMEXPR|NPY|NUMPY|ATEN|ONEDNN|DNNL|MKLDNN)_\w+
    | (NUMBA|MALLOC|OPENCV_(CPU|FOR|IPP))\w* | GLIBC_TUNABLES | FLEXIBLAS | LD_PRELOAD
    | PYTHON(TRACEMALLOC|MALLOC|DEVMODE|_GIL|_JIT)
    | COVERAGE_(PROCESS_START|CORE) | PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION
    | TF_(NUM_\w+_THREADS|ENABLE_ONEDNN_OPTS|XLA_FLAGS|DETERMINISTIC_OPS) | KERAS_BACKEND
    | JAX_(DISABLE_\w+|DEBUG_\w+|PLATFORMS|PLATFORM_NAME|ENABLE_X64) | XLA_(FLAGS|PYTHON_CLIENT_\w+)
    | TORCHDYNAMO_DISABLE | TORCH_COMPILE_DISABLE | PYTORCH_(JIT|NO_\w+_CACHING|\w*ALLOC_CONF)
    | (THEANO|PYTENSOR)_FLAGS | (CUDA|NVIDIA|HIP|ROCR)_VISIBLE_DEVICES
    | CUDA_(LAUNCH_BLOCKING|CACHE_DISABLE|FORCE_PTX_JIT) | NVIDIA_TF32_OVERRIDE
    | NCCL_P2P_(DISABLE|LEVEL) | LOKY_MAX_CPU_COUNT | ENABLE_IPC | WEB_CONCURRENCY
    | LOCAL_WORLD_SIZE | OMPI_COMM_WORLD_LOCAL_SIZE | MPI_LOCALNRANKS | PYTEST_XDIST_WORKER_COUNT
    | SLURM_(CPUS_PER_TASK|CPUS_ON_NODE|STEP_TASKS_PER_NODE|NODEID)
    """,
    re.VERBOSE,
)
# That these are set matters, and their values do not.
MARKERS = (
    "SLURM_JOB_ID",
    "PBS_JOBID",
    "LSB_JOBID",
    "TORCHELASTIC_RUN_ID",
    "RAY_RAYLET_PID",
    "DASK_PARENT",
)
MARKERS_SET = "set"
# A redacted report shows the value of a recorded variable only if it is a number or a switch, or
# if the variable is one of these, whose values are words.
TAKES_WORDS = re.compile(
    r"""
    G?OMP_(CPU_AFFINITY|PROC_BIND|PLACES|WAIT_POLICY|SCHEDULE) | KMP_(AFFINITY|HW_SUBSET|LIBRARY)
    | MKL_(CBWR|ENABLE_INSTRUCTIONS|(THREADING|INTERFACE)_LAYER|DOMAIN_NUM_THREADS)
    | OPENBLAS_CORETYPE | BLIS_ARCH_TYPE | FLEXIBLAS | NPY_(DIS|EN)ABLE_CPU_FEATURES
    | ATEN_CPU_CAPABILITY | (ONEDNN|DNNL)_(MAX_CPU_ISA|DEFAULT_FPMATH_MODE) | OPENCV_CPU_DISABLE
    | NUMBA_(CPU_NAME|THREADING_LAYER) | GLIBC_TUNABLES | LD_PRELOAD | PYTHONMALLOC
    | COVERAGE_(PROCESS_START|CORE) | PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION | KERAS_BACKEND
    | (XLA|TF_XLA|THEANO|PYTENSOR)_FLAGS | JAX_PLATFORM(S|_NAME) | XLA_PYTHON_CLIENT_ALLOCATOR
    | PYTORCH_(CUDA_|HIP_)?ALLOC_CONF | (CUDA|NVIDIA|HIP|ROCR)_VISIBLE_DEVICES | NCCL_P2P_LEVEL
    | SLURM_STEP_TASKS_PER_NODE
    """,
    re.VERBOSE,
)
NUMBER_OR_SWITCH = re.compile(
    r"(?i)[\d\s,.+-]{0,12}[a-z]{0,2}|true|false|yes|off|infinite|max|<\w+>"
)

# What a process needs to start, what assigns devices, and what a scheduler or launcher handed out.
# Thread counts may be a launcher's too, and the thread checks know when.
PROTECTED = re.compile(
    r"""
    PATH | PATHEXT | HOME | USER(NAME|PROFILE)? | LOGNAME | LANG | LC_\w+ | TMPDIR | TE?MP
    | SYSTEM(ROOT|DRIVE) | WINDIR | COMSPEC | (LOCAL)?APPDATA | PROCESSOR_\w+
    | PYTHON(HOME|USERBASE|NOUSERSITE) | VIRTUAL_ENV | CONDA_PREFIX | (PYENV|ASDF|MISE)_\w+
    | \w+_VISIBLE_DEVICES | CUDA_DEVICE_ORDER | ZE_AFFINITY_MASK | ONEAPI_DEVICE_SELECTOR
    | GPU_DEVICE_ORDINAL | JAX_PLATFORM\w+ | TPU_\w+
    | (SLURM|SRUN|PBS|LSB|LSF|SGE|OMPI|PMI|PMIX|MPI|I_MPI|TORCHELASTIC|RAY|DASK|KUBERNETES)_\w+
    | \w+_NUM_THREADS | VECLIB_MAXIMUM_THREADS | KERAS_BACKEND
    | NSLOTS | (LOCAL_|GROUP_)?(RANK|WORLD_SIZE) | MASTER_(ADDR|PORT)
    """,
    re.VERBOSE,
)


def recorded(variables: Mapping[str, str], prefixes: tuple[str, ...] = ()) -> dict[str, str]:
    chosen = {
        name: printable(value)
        for name, value in sorted(variables.items())
        if (RECORDED.fullmatch(name) or name.startswith(prefixes))
        and not SECRET_VARIABLE.search(name)
    }
    return chosen | {name: MARKERS_SET for name in MARKERS if name in variables}


def may_be_shown(name: str, value: str) -> bool:
    """Whether a redacted report may show a recorded value. A plugin's variables are its own choice."""
    is_built_in = RECORDED.fullmatch(name)
    return bool(not is_built_in or TAKES_WORDS.fullmatch(name) or NUMBER_OR_SWITCH.fullmatch(value))
