"""Leaves py-spy out of an install on a platform for which it has no wheel.

mldoctor runs without it, and building it needs Rust. No environment marker can tell musl from
glibc, or a 32-bit Python from a 64-bit one on 64-bit Windows.
"""

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging import tags

WITHOUT_PY_SPY = ("musllinux", "win32")


class Hook(MetadataHookInterface):
    def update(self, metadata):
        if any(platform.startswith(WITHOUT_PY_SPY) for platform in tags.platform_tags()):
            needed = metadata["dependencies"]
            metadata["dependencies"] = [line for line in needed if not line.startswith("py-spy")]
