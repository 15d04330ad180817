"""Reads which link or folder each installed package came from."""

import contextlib
import glob
import json
import os
import pathlib
import sys
from typing import Dict

from .interpreter import _installed, _lines, _normalised


def origins() -> Dict[str, Dict[str, str]]:
    """Return the origin of each package that did not come from an index, by its name."""
    installed, found = _installed(), {}
    # `pip install -e` of a setup.py left such a file, and no direct_url.json, before pip 25.3.
    for folder in sys.path:
        for path in glob.glob(os.path.join(glob.escape(folder), "*.egg-link")):
            name = _normalised(os.path.splitext(os.path.basename(path))[0])
            if name in installed:
                url = pathlib.Path(folder, *_lines(path)).absolute().as_uri()
                found[name] = {"url": url, "subdirectory": "", "revision": "", "commit": ""}
    for name, (_, metadata) in installed.items():
        path = os.path.join(os.path.dirname(metadata), "direct_url.json")
        with contextlib.suppress(ValueError, LookupError, AttributeError):  # absent or damaged
            record = json.loads("".join(_lines(path)))
            repository = record.get("vcs_info", {})
            found[name] = {
                "url": str(record["url"]),
                "subdirectory": str(record.get("subdirectory", "")),
                "revision": str(repository.get("requested_revision", "")),
                "commit": str(repository.get("commit_id", "")),
            }
    return found
