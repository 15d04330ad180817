"""What to ask TensorFlow in the program that called mldoctor.diagnose()."""

from collections.abc import Callable
from typing import Any

QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "threads": lambda tf: tf.config.threading.get_intra_op_parallelism_threads(),
    "jit_disabled": lambda tf: tf.config.functions_run_eagerly(),
}
