"""Which implementation of protobuf reads models and records."""

from typing import Any, Dict

from google.protobuf import descriptor_pb2
from google.protobuf.internal import api_implementation

from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    return {"pure_python": api_implementation.Type() == "python"}


def parse(size: int) -> Workload:
    message = descriptor_pb2.DescriptorProto()
    for number in range(size):
        message.field.add(name=f"field{number}", number=number + 1)
    data = message.SerializeToString()
    return lambda: len(descriptor_pb2.DescriptorProto.FromString(data).field), len(data)
