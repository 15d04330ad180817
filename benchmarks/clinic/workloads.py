"""Plain scripts, which share no code with mldoctor, to hold its promised gains against.

`python workloads.py NAME SIZE` times the workload once for each line on stdin. A gain belongs to a
workload, so those whose gain depends on size take the one that the report gives. It runs on Python 3.6.
"""

import sys
import time


def size():
    return int(sys.argv[2])


def numpy_matmul_float32(dtype="float32"):
    import numpy as np

    a, b = np.random.rand(2, size(), size()).astype(dtype)
    return lambda: a @ b


def numpy_matmul_float64():
    return numpy_matmul_float32("float64")


def _cumulative_sums(seed):
    import numpy as np

    a = np.ones((200, 200))
    a @ a
    return sum(np.random.RandomState(seed).randn(100_000).cumsum()[-1] for _ in range(20))


def numpy_forked_workers():
    import multiprocessing

    _cumulative_sums(0)

    def work():
        with multiprocessing.get_context("fork").Pool(4) as pool:
            pool.map(_cumulative_sums, range(4), 1)

    return work


def numpy_small_svd():
    import numpy as np

    a = np.random.randn(size(), size())
    return lambda: np.linalg.svd(a)


def scipy_small_svd():
    import numpy as np
    from scipy import linalg

    a = np.random.randn(size(), size())
    return lambda: linalg.svd(a)


def numpy_exp():
    import numpy as np

    x = np.random.randn(size()).astype("float32")
    return lambda: np.exp(x)


def numpy_allocation():
    import numpy as np

    return lambda: np.full(8_000_000, 2.0)


def numpy_temporaries():
    import numpy as np

    np.ones(1_000_000)  # a real program has loaded its data by now
    a, b = np.random.rand(2, 100_000)
    return lambda: a * 0.5 + b * 0.25


def python_objects():
    count = size()
    return lambda: [{"index": i, "label": str(i), "scores": [0.0]} for i in range(count)]


def python_loop():
    def add(a, b):
        return (a + b) % 100

    def run():
        total = 0
        for _ in range(200):
            for i in range(100):
                total = add(total, i)

    return run


def torch_launches():
    import torch

    x = torch.zeros(1000, device="cuda")

    def run():
        y = x
        for _ in range(size()):
            y = y * 0.5
        torch.cuda.synchronize()

    return run


def torch_matmul():
    import torch

    a, b = torch.rand(2, size(), size())
    return lambda: a @ b


def torch_vector_product():
    import torch

    x, weights = torch.rand(1, size()), torch.rand(size(), size())
    return lambda: x @ weights


def torch_conv():
    import torch

    torch.set_grad_enabled(False)
    layer, x = torch.nn.Conv2d(64, 64, 3, padding=1), torch.rand(size(), 64, 28, 28)
    return lambda: layer(x)


def torch_softmax():
    import torch

    x = torch.randn(256, 1000)
    return lambda: x.softmax(-1)


def torch_new_threads():
    import zlib
    from concurrent.futures import ThreadPoolExecutor

    torch_softmax()()
    pool, blocks = ThreadPoolExecutor(4), [bytes(2_000_000)] * 8
    return lambda: list(pool.map(zlib.compress, blocks))


def _table():
    import numpy as np

    x = np.random.rand(2000, 20)
    return x, x[:, 0] + x[:, 1] * x[:, 2]


def sklearn_boosting():
    from sklearn.ensemble import HistGradientBoostingRegressor

    x, y = _table()
    return lambda: HistGradientBoostingRegressor(max_iter=5, max_bins=32).fit(x, y)


def lightgbm_boosting():
    import lightgbm

    data = lightgbm.Dataset(*_table(), free_raw_data=False)
    return lambda: lightgbm.train({"verbose": -1, "force_col_wise": True}, data, 5)


def xgboost_boosting():
    import xgboost

    data = xgboost.DMatrix(*_table())
    return lambda: xgboost.train({"max_depth": 5}, data, 5)


def tensorflow_matmul():
    import tensorflow as tf

    a = tf.random.uniform((size(), size()))
    return lambda: (a @ a).numpy()


def _keras():
    import numpy as np
    from tensorflow import keras

    layers = [keras.Input((10,)), keras.layers.Dense(32, activation="relu"), keras.layers.Dense(1)]
    return keras.Sequential(layers), np.ones((1, 10), "float32")


def tensorflow_predict():
    model, x = _keras()
    return lambda: model.predict(x, verbose=0)


def tensorflow_predict_rewritten():
    model, x = _keras()
    return lambda: model(x, training=False).numpy()


def jax_fused():
    import jax

    @jax.jit
    def layers(x):
        for _ in range(8):
            x = jax.numpy.tanh(1.1 * x - 0.2)
        return x

    x = jax.numpy.linspace(-1, 1, 20_000)
    return lambda: layers(x).block_until_ready()


def jax_loop():
    import jax

    def step(i, x):
        return jax.numpy.roll(x, 2) * 0.4 + x.sum() * 0.02 + 0.3

    run, x = jax.jit(lambda x: jax.lax.fori_loop(0, 500, step, x)), jax.numpy.ones(8)
    return lambda: run(x).block_until_ready()


def numba_loop(count=10_000, parallel=False):
    import numba
    import numpy as np

    @numba.njit(parallel=parallel)
    def horner(x, y):
        for i in numba.prange(len(x)):
            v = x[i]
            y[i] = ((((v * v - v) * v + v) * v - v) * v + v) * v - v

    x, y = np.random.rand(2, count).astype("float32")
    return lambda: horner(x, y)


def numba_parallel_loop():
    return numba_loop(2_000_000, parallel=True)


def opencv_blur():
    import cv2
    import numpy as np

    image = np.random.randint(0, 255, (1080, 1920, 3), "uint8")
    return lambda: cv2.GaussianBlur(image, (9, 9), 0)


def protobuf_parse():
    from google.protobuf.descriptor_pb2 import EnumDescriptorProto

    values = [{"name": "VALUE_" + str(i), "number": i} for i in range(2000)]
    data = EnumDescriptorProto(value=values).SerializeToString()
    return lambda: EnumDescriptorProto.FromString(data)


def theano_elementwise():
    import numpy as np
    import theano

    x, values = theano.tensor.vector(), np.random.rand(20_000)
    function = theano.function([x], x * x * x - 3 * x * x + x / (1 + x * x))
    return lambda: function(values)


def pyarrow_read_csv():
    import io

    from pyarrow import csv

    data = ("a,b,c\n" + "".join(f"{i},{i * 0.37},w{i % 50}\n" for i in range(size()))).encode()
    return lambda: csv.read_csv(io.BytesIO(data))


def polars_sort():
    import polars

    column = polars.int_range(size(), eager=True, dtype=polars.Int32).shuffle(1)
    return lambda: column.sort()


def polars_arithmetic():
    import polars

    column = polars.int_range(size(), eager=True, dtype=polars.Int32).shuffle(1)
    return lambda: (column * 5 // 9 < 500).sum()


def tokenizers_encode():
    import tokenizers

    texts = [" ".join(f"w{i * j % 500}" for j in range(80)) for i in range(size())]
    tokenizer = tokenizers.BertWordPieceTokenizer()
    tokenizer.train_from_iterator(texts, show_progress=False)
    return lambda: tokenizer.encode_batch(texts)


def pillow_decode():
    import io

    from PIL import Image

    file, shape = io.BytesIO(), (size(), size())
    bands = [Image.effect_noise((64, 64), 60).resize(shape) for _ in range(3)]
    Image.merge("RGB", bands).save(file, "JPEG", quality=90)
    return lambda: Image.open(io.BytesIO(file.getvalue())).load()


def faiss_search():
    import faiss
    import numpy as np

    vectors = np.random.rand(size(), 128).astype("float32")
    index = faiss.index_factory(128, "SQ8")
    index.train(vectors)
    index.add(vectors)
    return lambda: index.search(vectors[:50], 10)


def python_threads():
    import threading

    def work():
        total = 0
        for _ in range(200_000):
            total = (total + 7) % 200

    def run():
        threads = [threading.Thread(target=work) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return run


def python_start(**variables):
    import os
    import subprocess

    command = [sys.executable, "-c", "import numpy"]
    return lambda: subprocess.check_call(command, env={**os.environ, **variables})


def python_start_rewritten():
    import os

    return python_start(PYTHONPYCACHEPREFIX=os.path.abspath("cache"), PYTHONDONTWRITEBYTECODE="")


if __name__ == "__main__":
    work = globals()[sys.argv[1]]()
    work()
    print("rate 0", flush=True)
    for line in sys.stdin:
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < float(line):
            work()
            calls += 1
        print("rate", calls / (time.perf_counter() - start), flush=True)
