"""Whose files mldoctor may choose by itself. Anyone can leave one in a shared folder such as /tmp."""

import os
import sys


def is_trusted(path: str | os.PathLike[str]) -> bool:
    """Whether this user or root owns the path. For a link, it is the link's owner that counts."""
    if sys.platform == "win32":  # there, a file's status has no owner
        return True
    try:
        return os.lstat(path).st_uid in (os.getuid(), 0)
    except OSError:
        return False
