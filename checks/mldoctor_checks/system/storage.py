"""Where the environment and the data are kept."""

from collections.abc import Iterator

from mldoctor import Facts, Finding, Remedy, Skip, Unknown, check, known_or

SLOW_OPEN_S = 0.005  # a local SSD takes a tenth of a millisecond, and a cloud disk about one
VERY_SLOW_OPEN_S = 0.02
SLOW_BYTES_PER_S = 40e6
PLACES = {
    "network": "a network mount",
    "windows-drive": "a Windows drive, which WSL reaches through a slow bridge",
    "spinning": "a spinning disk",
}


def _transfer_s(file_bytes: float) -> float:
    """What a modest disk needs for the part of a file that was timed with its opening."""
    return min(file_bytes, 1 << 20) / 100e6


def _judged(facts: Facts, role: str, slow_open_s: float, effect: str) -> Iterator[Finding]:
    volumes = [volume for volume in facts.machine.volumes if volume.role == role]
    if not volumes:
        raise Skip("no --data folder was given" if role == "data" else "storage was not examined")
    unread = []
    is_found = False
    for volume in volumes:
        kind, read = known_or(volume.kind, "local"), known_or(volume.read, None)
        evidence, slow = [], False
        if read:
            streaming = read.bytes_per_s or float("inf")
            slow = read.open_s > slow_open_s + _transfer_s(read.bytes / max(read.files, 1)) or (
                role == "data" and streaming < SLOW_BYTES_PER_S
            )
            slow = slow and (read.files >= 3 or read.seconds >= 1)  # one slow file may be chance
            rate = (
                f", and large files read at {streaming / 1e6:.0f} MB/s" if read.bytes_per_s else ""
            )
            evidence = [
                f"A file took {read.open_s * 1e3:.1f} ms to open and read{rate} ({read.files} files)."
            ]
        if slow or kind in ("network", "windows-drive") or (kind == "spinning" and role == "data"):
            is_found = True
            place = PLACES.get(kind, "slow storage")
            nearer = "the Linux file system" if kind == "windows-drive" else "a local SSD"
            yield Finding(
                "warning" if slow or kind == "windows-drive" else "note",
                f"The {role} at {volume.path} is on {place} ({known_or(volume.filesystem, '?')}).",
                (*evidence, effect),
                Remedy(f"Copy it to {nearer}."),
                explains=("data.",),
            )
        elif isinstance(volume.read, Unknown):
            where = f"{volume.path}: " if volumes[1:] else ""
            unread.append(where + volume.read.reason)
    if unread and not is_found:
        raise Skip("; ".join(unread))


@check("storage.environment")
def environment(facts: Facts) -> Iterator[Finding]:
    """Finds an environment that is on slow storage.

    An import opens thousands of files, and every loader worker repeats it. A few files are read, past
    the cache where possible. A network mount is a note unless a file takes over 20 ms to open.
    """
    return _judged(
        facts, "environment", VERY_SLOW_OPEN_S, "Every import waits that long for each file."
    )


@check("storage.data")
def data(facts: Facts) -> Iterator[Finding]:
    """Finds slow storage under the folder that is given with --data.

    Up to 200 files and 128 MB are read, in scattered order, for at most 1.5 s, past the cache where
    possible. Nothing is written. It is a warning if a file takes over 5 ms to open, if large files
    read at under 40 MB/s, or on WSL's Windows drives. A network mount that reads well is a note.
    """
    return _judged(facts, "data", SLOW_OPEN_S, "A job that reads many files waits for each.")
