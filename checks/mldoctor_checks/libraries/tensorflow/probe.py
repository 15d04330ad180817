"""TensorFlow 1 and 2, and Keras, on the CPU."""

import functools
import os
from typing import Any, Callable, Dict

import numpy
import tensorflow as tf

from mldoctor_worker import accelerator, native
from mldoctor_worker.arrays import random
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    threading = getattr(getattr(tf, "config", None), "threading", None)
    asked = os.environ.get("TF_NUM_INTRAOP_THREADS", "").strip()
    threads = (
        (threading and threading.get_intra_op_parallelism_threads())
        or (asked.isdecimal() and int(asked))
        or len(native.affinity() or range(os.cpu_count() or 1))
    )
    eager = getattr(getattr(tf, "config", None), "functions_run_eagerly", None)
    return {
        "pool": native.pool("tensorflow", threads),
        "gpu": _gpu(),
        "jit_disabled": bool(eager and eager()),
        "details": {"built for cuDNN": _build_info().get("cudnn_version")},
    }


def _build_info() -> Any:
    return getattr(getattr(tf, "sysconfig", None), "get_build_info", dict)()


def _gpu() -> Dict[str, Any]:
    rocm = getattr(tf.test, "is_built_with_rocm", bool)()
    build = "rocm" if rocm else "cuda" if tf.test.is_built_with_cuda() else "cpu"
    config = getattr(getattr(tf, "config", None), "experimental", None)
    if not hasattr(config, "list_physical_devices"):
        return {
            "build": build,
            "visible": native.unknown("this TensorFlow cannot list its devices"),
        }
    count = len(tf.config.experimental.list_physical_devices("GPU"))  # this starts no device
    if not native.MAY_USE_GPU:  # or else the first operation, even on the CPU, would start them all
        tf.config.experimental.set_visible_devices([], "GPU")
    built = _build_info()
    support = {
        "build": "mps" if count and build == "cpu" else build,  # Apple's plugin adds to a CPU build
        "visible": count,
        "runtime": _cuda_version(str(built.get("cuda_version", ""))),
        "architectures": [str(name) for name in built.get("cuda_compute_capabilities", [])],
    }
    # TensorFlow's compute_80 stands for a binary and PTX both.
    support["architectures"] += [name.replace("compute", "sm") for name in support["architectures"]]
    return accelerator.tried(
        support, lambda: small_product("gpu"), lambda: small_convolution("gpu")
    )


def _cuda_version(text: str) -> Any:
    """Windows builds write 11.2 as 64_112."""
    return f"{text[3:-1]}.{text[-1]}" if text.startswith("64_") else text or None


def _on(device: str, build: Callable[[], Any]) -> float:
    if tf.executing_eagerly():
        tf.config.set_soft_device_placement(False)
    try:
        with tf.device(f"/{device}:0"):
            total = tf.reduce_sum(build())
        return float(total if tf.executing_eagerly() else tf.compat.v1.Session().run(total))
    finally:
        if tf.executing_eagerly():
            tf.config.set_soft_device_placement(True)


def small_product(device: str) -> float:
    return _on(device, lambda: tf.matmul(tf.ones((8, 8)), tf.ones((8, 8))))


def small_convolution(device: str) -> float:
    return _on(
        device, lambda: tf.nn.conv2d(tf.ones((1, 8, 8, 1)), tf.ones((3, 3, 1, 1)), [1] * 4, "VALID")
    )


def _operation(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
    with tf.device("/cpu:0"):
        if not tf.executing_eagerly():
            v1 = getattr(tf.compat, "v1", tf)
            inputs = [v1.placeholder(tf.float32, array.shape) for array in arrays]
            session = v1.Session(config=v1.ConfigProto(device_count={"GPU": 0}))
            return functools.partial(session.make_callable(function(*inputs), inputs), *arrays)
        tensors = [tf.constant(array) for array in arrays]

    def run() -> Any:
        with tf.device("/cpu:0"):
            return function(*tensors)

    return run


def matmul(size: int) -> Workload:
    return _operation(lambda x: tf.matmul(x, x), random(size, size)), 2 * size**3


def conv(size: int) -> Workload:
    def convolve(images: Any, weights: Any) -> Any:
        return tf.nn.conv2d(images, weights, [1, 1, 1, 1], "SAME")

    images = random(size, 28, 28, 64)
    return _operation(convolve, images, random(3, 3, 64, 64)), 2 * images.size * 64 * 9


@functools.lru_cache(maxsize=None)
def _model() -> Any:
    with tf.device("/cpu:0"):
        inputs = tf.keras.Input((8,))
        hidden = tf.keras.layers.Dense(16, activation="relu")(inputs)
        model = tf.keras.Model(inputs, tf.keras.layers.Dense(2)(hidden))
    model.set_weights([random(*weights.shape) for weights in model.get_weights()])
    return model


def predict(size: int) -> Workload:
    model, sample = _model(), random(size, 8)

    def run() -> Any:
        with tf.device("/cpu:0"):
            return model.predict(sample, verbose=0)

    return run, 1


def call(size: int) -> Workload:
    model, sample = _model(), random(size, 8)

    def run() -> Any:
        with tf.device("/cpu:0"):
            if tf.executing_eagerly():
                return numpy.asarray(model(sample, training=False))
            return model.predict_on_batch(sample)  # a graph's direct call computes nothing

    return run, 1
