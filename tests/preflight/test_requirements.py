import math

import pytest

from helpers import AVX512, library, measurement, write
from mldoctor import Unknown
from mldoctor.errors import UsageError
from mldoctor.model.machine import CLibrary
from mldoctor.requirements.specs import parse, parse_all
from mldoctor.requirements.verify import Extra, unmet
from mldoctor.testing import make_facts

PACKAGES = [
    {"name": "torch", "version": "2.1.0+cpu"},
    {
        "name": "my-lib",
        "version": "3.0rc1",
        "requires": ["torch>=9; extra == 'new'", "torch; extra == 'any'"],
    },
    {"name": "odd", "version": "unknown"},
]
GPU = {
    "name": "A100",
    "capability": [8, 0],
    "memory_bytes": 40 << 30,
    "driver": "550.127.05",
    "driver_cuda": "12.4",
    "mig": False,
}
FACTS = {
    "python": {"version": "3.10.4", "packages": PACKAGES},
    "machine": {
        "system": {"name": "Linux", "libc": CLibrary("glibc", "2.28")},
        "limits": {"quota_cpus": 4.5},
        "memory": {"limit_bytes": 16 * 10**9},
        "gpus": [GPU, {**GPU, "visible": False}],
    },
    "probes": {"numpy": library()},
    "benchmarks": [measurement("numpy.exp", 50)],
}


EXTRA = {
    "free_disk_bytes": {".": 60 * 10**9, "/my data/year=2020": 10**12, "/dev/shm": 16 << 30},
    "ulimits": {"-n": (1024, 4096), "-d": (math.inf, math.inf)},
    "programs": ["ffmpeg"],
    "variables": {"HF_HOME": True, "EMPTY": False},
    "requires": {"my-lib": PACKAGES[1]["requires"]},
}


def failure(spec, extra=None, **changes):
    return unmet(parse(spec), make_facts(**(changes or FACTS)), Extra(**EXTRA | (extra or {})))


def met(spec, extra=None, **changes):
    return failure(spec, extra, **changes) is None


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("torch>=2.1", "torch>2.1"),
        ("Torch == 2.1.0", "torch==2.1.0+cu121"),
        ("torch==2.1.0+cpu", "torch!=2.1.*"),
        ("My_Lib>=2", "my.lib>=3.0"),
        ("my-lib[any]", "my-lib[new]"),
        ("absent; python_version > '3.10'", "absent; python_version == '3.10'"),
        ("odd", "odd>=1"),
        ("PYTHON >= 3.9, <3.11", "python>=3.11"),
        ("gpu", "gpus>=2"),
        ("CUDA>=12", "cuda>=12.8"),
        ("gpu_memory>=40GiB", "GPU-Memory >= 43 gb"),
        ("cpus>=4", "cpus>=5"),
        ("memory>=16G", "memory>=15GiB"),
        ("memory>=0.016TB", "memory>=16001MB"),
        ("shm>=16Gi", "shm>16GiB"),
        ("disk>=50GB", "disk>=1T"),
        ("Disk:/my data/year=2020 >= 1 TB", "disk:/my data/year=2020>1TB"),
        ("nvidia-driver>=535", "nvidia-driver>=550.128"),
        ("nvidia_driver==550.*", "nvidia-driver>=1000"),
        ("compute-capability>=8", "compute-capability>=8.6"),
        ("compute-capability<10.0", "compute-capability>=10"),
        ("glibc>=2.5", "glibc>=2.31"),
        ("open-files>=1024", "open-files>1024"),
        ("program=ffmpeg", "program=FFmpeg"),
        ("variable=HF_HOME", "variable=hf_home"),
        ("variable = HF_HOME", "variable=EMPTY"),
        ("blas = Optimised", "blas==mkl"),
        ("cpu=SSE4.2", "cpu=avx-512"),
        ("bench.numpy.exp>=50", "bench.numpy.exp>50"),
    ],
)
def test_each_kind_of_requirement(holds, fails):
    assert (met(holds), met(fails)) == (True, False)


def test_what_the_machine_lacks_is_not_met():
    assert not met("glibc>=2", machine={"system": {"libc": CLibrary("musl")}})
    assert not met("glibc>=2", machine={"system": {"name": "Darwin", "libc": None}})
    assert not met("nvidia-driver>=1", machine={"gpus": []})
    assert not met("compute-capability>=1", machine={"gpus": [{**GPU, "visible": False}]})


def test_every_visible_gpu_needs_the_compute_capability():
    old = {**GPU, "capability": [7, 5]}
    assert not met("compute-capability>=8.0", machine={"gpus": [GPU, old]})
    assert met("compute-capability>=8.0", machine={"gpus": [GPU, {**old, "visible": False}]})


def test_memory_counts_the_limits_of_ulimit():
    limited = {"memory": {"address_space_bytes": 10**9}}
    assert "under `ulimit -v`" in failure("memory>=2GB", machine=limited).summary
    assert met("memory>=1GB", machine=limited)
    assert "under `ulimit -d`" in failure("memory>=2GB", {"ulimits": {"-d": (1e9, 1e9)}}).summary


@pytest.mark.parametrize(
    ("free", "is_met"),
    [((16 << 30) - 8192, True), (15 << 30, False), (0, False), ("Read-only file system", False)],
)
def test_shm_must_be_free_and_writable(free, is_met):
    assert met("shm>=16GiB", {"free_disk_bytes": {"/dev/shm": free}}) == is_met


def test_the_limit_on_open_files_is_raised_only_as_far_as_it_can_be():
    assert failure("open-files>=4096").remedy.commands == ("ulimit -S -n 4096",)
    assert failure("open-files>4096").remedy.commands == ()


@pytest.mark.parametrize(
    ("backend", "optimized"),
    [({"vendor": "accelerate"}, True), ({"vendor": "reference"}, False), (None, False)],
)
def test_flexiblas_is_judged_by_the_library_behind_it(backend, optimized):
    name = "APPLE" if optimized else "OPENBLAS-OPENMP"
    probes = {"numpy": library("flexiblas", kernel=name, backend=backend)}
    assert met("blas=optimized", probes=probes) == optimized
    assert met("blas=accelerate", probes=probes) == optimized


@pytest.mark.parametrize(
    ("spec", "meant"),
    [
        ("driver>=535", "nvidia-driver>=535"),
        ("cores>=2", "cpus>=2"),
        ("threads>=2", "cpus>=2"),
        ("nofile>=4096", "open-files>=4096"),
        ("ram>=16", "memory>=16GB"),
        ("sklearn>=1.3", "scikit-learn>=1.3"),
        ("PyTorch", "torch"),
        ("cv2", "opencv-python"),
        ("ffmpeg", "program=ffmpeg"),
        ("bs4", "import=bs4"),
    ],
)
def test_a_likely_slip_gets_a_question_and_no_install_command(spec, meant):
    remedy = failure(spec, {"modules": ["bs4"]}, python={"packages": []}).remedy
    assert (remedy.text, remedy.commands) == (f"Did you mean {meant}?", ())


def test_a_real_package_is_not_taken_for_a_slip():
    assert met("driver>=1", python={"packages": [{"name": "driver", "version": "2"}]})
    for name in ("cython", "cupy", "scikit-learn"):
        assert name in failure(name).remedy.commands[0]


@pytest.mark.parametrize(
    "spec", ["variable=A_TOKEN=hunter2", "variable=hunter2", "variable:hunter2"]
)
def test_a_variables_value_is_never_repeated(spec, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "hunter2")
    with pytest.raises(UsageError, match="variable's name") as error:
        parse(spec)
    assert "hunter2" not in str(error.value)


def test_one_index_among_unlike_gpus_is_one_gpu():
    assert not met("gpus>=2", machine={"gpus": [GPU, GPU]}, variables={"CUDA_VISIBLE_DEVICES": "0"})


def test_a_native_dtype_is_the_gpus_where_there_is_one():
    assert met("dtype=bfloat16")
    assert not met("dtype=bf16", machine={"gpus": [{**GPU, "capability": [7, 5]}]})
    assert not met("dtype=bfloat16", machine={"cpu": {"instructions": AVX512}})
    assert met("dtype=bfloat16", machine={"cpu": {"instructions": ["avx512_bf16"]}})


@pytest.mark.parametrize(
    ("spec", "changes"),
    [
        ("gpus<1", {"machine": {"gpus": Unknown("lost")}}),
        ("cpus>=1", {"machine": {"limits": {"quota_cpus": Unknown("lost")}}}),
        ("memory>=1MB", {"machine": {"memory": {"limit_bytes": Unknown("lost")}}}),
        ("blas=optimized", {"probes": {"numpy": {"blas": Unknown("lost")}}}),
        ("glibc>=2", {"machine": {"system": {"libc": Unknown("lost")}}}),
        ("nvidia-driver>=1", {"machine": {"gpus": [{**GPU, "driver": Unknown("lost")}]}}),
        ("compute-capability>=1", {"machine": {"gpus": [{**GPU, "capability": Unknown("lost")}]}}),
        ("bench.numpy.exp>=1", {**FACTS, "untimed": "lost"}),
    ],
)
def test_it_fails_closed(spec, changes):
    finding = failure(spec, **changes)
    assert finding.summary == f"{spec} is required, and could not be verified: lost."


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        ("torch=2.1", "did you mean torch==2.1?"),
        ("torch=>2.1", "did you mean torch>=2.1?"),
        ("memory>=16", "memory>=16GB"),
        ("memroy>=16GB", "did you mean memory>=16GB?"),
        ("gpu>=2", "gpus>=2"),
        ("cpus", "cpus>=8"),
        ("cpu=fast", "cpu=avx2"),
        ("dtype=float7", "bfloat16"),
        ("import=os; rm", "import=torch"),
        ("python=3.10", "python>=3.10"),
        ("disk:/data", "disk:/data>=50GB"),
        ("nvidia-driver", "nvidia-driver>=535"),
        ("compute-capability>=80", "compute-capability>=8.0"),
        ("driver=535", "did you mean nvidia-driver>=535?"),
        ("program", "program=ffmpeg"),
        ("bench>=1", "bench.numpy"),
        ("", "torch>=2.1"),
    ],
)
def test_a_malformed_one_gets_a_suggestion(spec, hint):
    with pytest.raises(UsageError) as error:
        parse(spec)
    assert hint in str(error.value)


PIP_FILE = """\
# a comment that ends in a backslash \\
--index-url https://example.invalid/simple
-r more/base.txt
numpy>=1.20  # why

torch==2.1.0 \\
    --hash=sha256:abc \\
    --hash=sha256:def
memory>=1; os_name == 'posix'
-e git+https://example.invalid/x.git#egg=tool
./wheels/some_lib-1.0-py3-none-any.whl
-e ./local
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pips_files_as_people_save_them(tmp_path, encoding):
    files = {
        "more/base.txt": "-r ../r.txt\n-c limits.txt",
        "more/limits.txt": "scipy<2",
        "local/pyproject.toml": '[project]\nname = "mine"',
    }
    (write(tmp_path, files) / "r.txt").write_bytes(PIP_FILE.replace("\n", "\r\n").encode(encoding))
    needs = parse_all([], [str(tmp_path / "r.txt")])
    assert {need.kind for need in needs} == {"package"}
    assert [need.text for need in needs] == [
        "numpy>=1.20",
        "torch==2.1.0",
        'memory>=1; os_name == "posix"',
        "tool",
        "some-lib==1.0",
        "mine",
        "scipy<2",
    ]
    assert unmet(needs[-1], make_facts(), Extra()) is None  # a constraint on something absent


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("numpy=1.0", "line 2"),
        ("s3://a:b@x.invalid/y", "not a valid requirement"),
        ("-r gone.txt", "cannot be read"),
    ],
)
def test_a_line_that_cannot_be_checked_is_refused(tmp_path, line, said):
    with pytest.raises(UsageError, match=said):
        parse_all([], [str(write(tmp_path, {"r.txt": f"scipy\n{line}"}) / "r.txt")])
