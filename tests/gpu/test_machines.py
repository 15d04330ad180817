"""The GPU checks, on facts for many machines."""

import contextlib

import pytest

from helpers import write
from mldoctor import Skip, Unknown
from mldoctor.gather.studies import support
from mldoctor.machine.accelerators import (
    card_link_width,
    describe_accelerators,
    qualcomm_sdk,
    visible_indexes,
)
from mldoctor.model.gpu import Card, Sdk
from mldoctor.registry import Registry
from mldoctor.testing import make_facts, run_check
from mldoctor_checks.system import cuda

CU128 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CU121 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
NVIDIA = [{"vendor": "nvidia", "driver": "nvidia"}]
CHECKS = [
    check
    for check in Registry.installed().checks.values()
    if check.id.startswith(("gpu.", "settings.gpu"))
]


def card(capability=(8, 9), cuda="12.4", **more):
    idle = {
        "memory_bytes": 24 << 30,
        "used_bytes": 1 << 29,
        "busy_share": 0,
        "processes": 0,
        "mig": False,
    }
    return {"name": "card", "capability": capability, "driver_cuda": cuda, **idle, **more}


def loaded(clock=0.95, generation=4, width=16, **slowdowns):
    reasons = {"power-cap": 1, "thermal": 0, "power-brake": 0, "hardware": 0} | slowdowns
    load = {"type": "GpuLoad", "samples": 30, "slowdowns": reasons, "clock_share": clock}
    load |= {"link_generation": generation, "link_width": width}
    return card(under_load=load, max_link_generation=4, max_link_width=16)


def built(build="cuda", runtime="12.8", version="2.8.0", **more):
    works = {"visible": 0} if build == "cpu" else {"visible": 1, "operation": True}
    return {"version": version, "gpu": {"build": build, "runtime": runtime, **works, **more}}


BLIND = {"visible": 0, "operation": None}


def machine(
    gpus=None,
    driver="working",
    cards=NVIDIA,
    container=False,
    system="Linux",
    vendor="intel",
    packages=(),
    variables=None,
    qualcomm=None,
    **probes,
):
    accelerators = {
        "cards": cards,
        "nvidia_driver": driver,
        "container": container,
        "qualcomm": qualcomm,
    }
    hardware = {"gpus": [card()] if gpus is None else gpus, "accelerators": accelerators}
    return make_facts(
        machine={**hardware, "system": {"name": system}, "cpu": {"vendor": vendor}},
        python={"packages": [{"name": name, "version": "2.0"} for name in packages]},
        variables=variables or {},
        probes=probes,
    )


def none(**more):
    return machine(**{"gpus": [], "driver": "absent", "cards": []} | more)


HEALTHY = {
    "no GPU, CPU build": none(torch=built("cpu")),
    "no GPU, CUDA build": none(torch=built(**BLIND), variables={"CUDA_LAUNCH_BLOCKING": "1"}),
    "no GPU, an image with the driver's library": none(
        gpus=Unknown("x"), driver="not-loaded", torch=built(**BLIND)
    ),
    "Intel graphics": none(cards=[{"vendor": "intel", "driver": "i915"}], torch=built("cpu")),
    "RTX 4090 served by sm_86": machine(torch=built(architectures=CU128)),
    "CUDA 12.8 on a 12.2 driver": machine([card(cuda="12.2")], torch=built()),
    "CUDA 13 through cuda-compat": machine(torch=built(runtime="13.0")),
    "at its default power limit": machine([loaded(clock=0.75)], torch=built()),
    "application clocks near the top": machine(
        [loaded(0.9, **{"clock-setting": 1})], torch=built()
    ),
    "a card of eight lanes": machine(
        [loaded(width=8) | {"max_link_width": 8, "card_link_width": 8}], torch=built()
    ),
    "a blink of slowdown": machine([loaded(hardware=0.05)], torch=built()),
    "a desktop's own load": machine([card(busy_share=0.15)], torch=built()),
    "Jetson, without NVML": none(cards=NVIDIA, torch=built(architectures=["sm_87"])),
    "WSL 2": machine(cards=[], torch=built()),
    "ROCm": none(cards=[{"vendor": "amd", "driver": "amdgpu"}], torch=built("rocm")),
    "Apple silicon": none(system="Darwin", vendor="apple", cards=Unknown("x"), torch=built("mps")),
    "one GPU and no peer transfers": machine(torch=built(), variables={"NCCL_P2P_DISABLE": "1"}),
}
SICK = {
    "no driver": (
        none(cards=[{"vendor": "nvidia"}], torch=built(**BLIND)),
        "gpu.driver error",
        "driver",
    ),
    "nouveau": (
        none(cards=[{"vendor": "nvidia", "driver": "nouveau"}]),
        "gpu.driver warning",
        "nouveau",
    ),
    "passed through": (
        none(cards=[{"vendor": "nvidia", "driver": "vfio-pci"}]),
        "gpu.driver note",
        "vfio",
    ),
    "container": (
        none(cards=NVIDIA, container=True, torch=built(**BLIND)),
        "gpu.driver warning",
        "--gpus all",
    ),
    "Slurm job without one": (
        none(
            cards=NVIDIA, driver="working", variables={"SLURM_JOB_ID": "set"}, torch=built(**BLIND)
        ),
        "gpu.driver note",
        "gres",
    ),
    "hidden": (
        machine(
            [card(visible=False)], variables={"CUDA_VISIBLE_DEVICES": ""}, torch=built(**BLIND)
        ),
        "gpu.hidden note",
        "hides",
    ),
    "wrong index": (
        machine(
            [card(visible=False)], variables={"CUDA_VISIBLE_DEVICES": "3"}, torch=built(**BLIND)
        ),
        "gpu.hidden error",
        "names no GPU",
    ),
    "an index twice": (
        machine([card(visible=False)], variables={"CUDA_VISIBLE_DEVICES": "0,0"}),
        "gpu.hidden warning",
        "names a GPU twice",
    ),
    "NVML's index, behind forbidden cards": (
        machine([card(index=2, visible=False)], variables={"CUDA_VISIBLE_DEVICES": "2"}),
        "gpu.hidden warning",
        "on this machine: 0.",
    ),
    "one of two taken, behind a forbidden card": (
        machine([card(index=1, busy_share=1), card(index=2)]),
        "gpu.shared note",
        "'CUDA_VISIBLE_DEVICES': '1'",
    ),
    "a slice of a card that others fill": (
        machine([card(mig=True, processes=6, used_bytes=23 << 30)]),
        "gpu.mig note",
        "slice",
    ),
    "a narrow slot": (
        machine([loaded(width=4) | {"max_link_width": 4, "card_link_width": 16}]),
        "gpu.link warning",
        "slot allows no more",
    ),
    "a board two generations older": (
        machine([loaded(generation=3) | {"max_link_generation": 3, "card_link_generation": 5}]),
        "gpu.link note",
        "25%",
    ),
    "CPU wheel": (machine(torch=built("cpu")), "gpu.unused warning", "--torch-backend=cu126"),
    "CPU wheel, Pascal on driver 580": (
        machine([card((6, 1), "13.0")], torch=built("cpu")),
        "gpu.unused warning",
        "cu126",
    ),
    "driver too old": (
        machine(torch=built(runtime="13.0", **BLIND)),
        "gpu.unused error",
        "only CUDA 12",
    ),
    "RTX 5090 on cu121": (
        machine([card((12, 0), "12.8")], torch=built(architectures=CU121, operation="no image")),
        "gpu.unused error",
        "cu128",
    ),
    "PTX only": (
        machine(
            [card((9, 0))],
            torch=built(architectures=["sm_80", "compute_80"], first_operation_s=120),
        ),
        "gpu.unused warning",
        "first use",
    ),
    "cuDNN": (
        machine(torch=built(convolution="libcudnn.so.9 not found")),
        "gpu.unused error",
        "LD_LIBRARY_PATH",
    ),
    "TensorFlow on Windows": (
        machine(system="Windows", tensorflow=built("cpu", version="2.12.0")),
        "gpu.unused warning",
        "WSL",
    ),
    "TensorFlow without its libraries": (
        machine(tensorflow=built(**BLIND)),
        "gpu.unused error",
        "tensorflow[and-cuda]",
    ),
    "plain JAX": (machine(jax=built("cpu")), "gpu.unused warning", "jax[cuda12]"),
    "JAX on a CUDA 11 driver": (
        machine([card(cuda="11.8")], jax=built("cpu")),
        "gpu.unused warning",
        "none for CUDA 11",
    ),
    "ONNX Runtime for a V100": (
        machine([card((7, 0), "13.0")], onnxruntime=built(**BLIND)),
        "gpu.unused error",
        "'onnxruntime-gpu[cuda,cudnn]>=1.21,<1.27' 'nvidia-cudnn-cu12<9.11'",
    ),
    "power limit on Windows": (
        machine([card(power_limit_w=200, default_power_limit_w=450)], system="Windows"),
        "gpu.power-limit note",
        "as administrator",
    ),
    "Jetson Orin": (
        machine([card((8, 7), "12.6")], torch=built("cpu")),
        "gpu.unused warning",
        "JetPack",
    ),
    "incidental JAX": (machine(torch=built(), jax=built("cpu")), "gpu.unused note", "CPU-only"),
    "JAX held back": (
        machine(jax=built(**BLIND), variables={"JAX_PLATFORMS": "cpu"}),
        "gpu.hidden note",
        "JAX_PLATFORMS",
    ),
    "both ONNX Runtimes": (
        machine(packages=["onnxruntime", "onnxruntime-gpu"], onnxruntime=built("cpu")),
        "gpu.packages warning",
        "uninstall -y onnxruntime onnxruntime-gpu",
    ),
    "ONNX Runtime that needs preloading": (
        machine(onnxruntime={**built(visible=Unknown("x")), "values": {"needs_preloading": True}}),
        "gpu.unused warning",
        "preload_dlls",
    ),
    "CuPy for another CUDA": (
        machine(cupy=built(runtime="13.0", **BLIND)),
        "gpu.unused error",
        "cupy-cuda12x",
    ),
    "overheating": (
        machine([loaded(0.3, thermal=0.9)], torch=built()),
        "gpu.throttled warning",
        "30%",
    ),
    "half the lanes": (machine([loaded(width=8)], torch=built()), "gpu.link note", "50%"),
    "stuck at PCIe 1": (machine([loaded(generation=1)], torch=built()), "gpu.link warning", "12%"),
    "lowered limit, idle": (
        machine([card(power_limit_w=200, default_power_limit_w=450)]),
        "gpu.power-limit note",
        "-pl 450",
    ),
    "one of two taken": (
        machine([card(busy_share=1), card(index=1)]),
        "gpu.shared note",
        "'CUDA_VISIBLE_DEVICES': '1'",
    ),
    "blocking launches": (
        machine(torch=built(), variables={"CUDA_LAUNCH_BLOCKING": "1"}),
        "settings.gpu warning",
        "torch.launches",
    ),
    "ROCm without access": (
        none(cards=[{"vendor": "amd"}], torch=built("rocm", **BLIND)),
        "gpu.other error",
        "render",
    ),
    "XPU that fails": (
        none(cards=[{"vendor": "intel"}], torch=built("xpu", operation="no")),
        "gpu.other error",
        "small operation",
    ),
    "SNPE 1.15": (
        none(qualcomm={"name": "SNPE", "version": "1.15.0"}),
        "gpu.qualcomm note",
        "Java API lacks",
    ),
    "QNN's plugin": (
        none(packages=["onnxruntime", "onnxruntime-qnn"]),
        "gpu.qualcomm note",
        "no conversion",
    ),
}


def findings(facts):
    found = []
    for check in CHECKS:
        with contextlib.suppress(Skip):
            found += run_check(check, facts)
    return found


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_machines_have_no_finding(name):
    assert findings(HEALTHY[name]) == []


@pytest.mark.parametrize("name", SICK)
def test_only_the_first_broken_link_is_reported(name):
    facts, expected, said = SICK[name]
    found = findings(facts)
    assert [f"{each.id} {each.severity}" for each in found] == [expected]
    assert said in repr(found[0])


@pytest.mark.parametrize(
    ("architectures", "capability", "kind"),
    [
        (["sm_60"], (6, 1), "binary"),
        (["sm_86"], (8, 0), "none"),
        (["sm_86"], (8, 7), "none"),
        (["sm_90", "compute_90"], (12, 0), "ptx"),
        (["sm_100a"], (10, 3), "none"),
        (["sm_120"], (12, 1), "binary"),
        ([], (8, 0), None),
    ],
)
def test_kernels_are_no_membership_test(architectures, capability, kind):
    assert cuda.kernels(architectures, capability) == kind


@pytest.mark.parametrize(
    ("value", "visible"),
    [
        ("", set()),
        ("-1", set()),
        ("1, 0", {0, 1}),
        ("1,9,0", {1}),
        ("GPU-bb", {1}),
        ("all", set()),
        ("MIG-x", set()),
        ("0,0", set()),
        ("1,0,+1", set()),
        ("0,9,0", {0}),
        ("GPU-a,GPU-aaa", set()),
        ("GPU-", set()),
    ],
)
def test_cuda_visible_devices(value, visible):
    gpus = [
        {"index": n, "name": "card", "uuid": f"GPU-{c * 8}", "mig": False}
        for n, c in enumerate("ab")
    ]
    assert visible_indexes(gpus, {"CUDA_VISIBLE_DEVICES": value}) == visible


@pytest.mark.parametrize(
    ("value", "visible"),
    [
        (None, {1}),
        ("MIG-c1", {2}),
        ("MIG-c1,MIG-b1", {2}),
        ("MIG-GPU-cccc/1/0", {2}),
        ("MIG-GPU-aaaa/1/0", set()),
        ("MIG-typo", set()),
        ("GPU-aaaa", {0}),
    ],
)
def test_a_process_gets_one_mig_slice(value, visible):
    gpus = [
        {"index": n, "name": "card", "uuid": f"GPU-{c * 4}", "mig": n > 0, "slices": [f"MIG-{c}1"]}
        for n, c in enumerate("abc")
    ]
    assert visible_indexes(gpus, {"CUDA_VISIBLE_DEVICES": value} if value else {}) == visible


def test_a_cards_own_lanes_are_read_from_the_bus(tmp_path):
    rows = {"0000:4f:00.0/max_link_width": "16\n", "0000:50:00.0/max_link_width": "255\n"}
    write(tmp_path / "sys/bus/pci/devices", rows)
    assert card_link_width("00000000:4F:00.0", tmp_path) == 16
    assert isinstance(card_link_width("00000000:50:00.0", tmp_path), Unknown)


def test_a_card_is_seen_on_the_bus_and_its_audio_is_not(tmp_path):
    rows = {
        "a/vendor": "0x10de",
        "a/class": "0x030200",
        "b/vendor": "0x10de",
        "b/class": "0x040300",
    }
    write(tmp_path / "sys/bus/pci/devices", rows)
    assert describe_accelerators("absent", tmp_path).cards == (Card("nvidia"),)


@pytest.mark.parametrize(
    "text", ["product: QAIRT\nversion: 2.28.0\n", "\ufeffversion: '2.28.0'\r\n"]
)
def test_the_qualcomm_sdks_version(tmp_path, text):
    assert qualcomm_sdk({"QNN_SDK_ROOT": str(write(tmp_path, {"sdk.yaml": text}))}) == Sdk(
        "QNN", "2.28.0"
    )
    old = write(tmp_path / "snpe-1.15.0", {"README": ""})
    assert qualcomm_sdk({"SNPE_ROOT": str(old)}) == Sdk("SNPE", "1.15.0")


@pytest.mark.parametrize(
    ("device", "capability", "dtype", "speed", "kind"),
    [
        ("card", (7, 5), "bfloat16", 0.9, "emulated"),
        ("card", (8, 0), "bfloat16", 12, "native"),
        ("card", (6, 1), "float16", 1.0, "emulated"),
        ("card", (8, 6), "float64", 1 / 64, "native"),
        ("CPU", (8, 0), "bfloat16", 0.9, "emulated"),
        ("Apple GPU", (8, 0), "float16", 1.1, "native"),
        ("CPU", (8, 0), "tf32", None, "unsupported"),
    ],
)
def test_native_needs_the_hardware_and_the_speed(device, capability, dtype, speed, kind):
    assert support(machine([card(capability)]), device, dtype, speed) == kind
