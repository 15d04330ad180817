"""Whether a job that starts here gets enough CPUs, memory, space and open files."""

import math
import os

from ..model.facts import Facts
from ..model.record import Skip, known, known_or
from ..packages.need import Need
from .outcome import Extra, Outcome

SHM = "/dev/shm"
EMPTY_SHARE = 0.999  # a few semaphores must not fail a /dev/shm of just the required size


def size_outcome(need: Need, found: float, todo: str, what: str = "") -> Outcome:
    prefix, power = ("G", 3) if found >= 1e8 else ("M", 2)
    shown = f"{found / 1000**power:,.2f} {prefix}B ({found / 1024**power:,.2f} {prefix}iB)"
    return Outcome(met=need.holds_for(found), found=shown + what, todo=todo)


def cpus(need: Need, facts: Facts, extra: Extra) -> Outcome:
    limits = facts.machine.limits
    known(limits.quota_cpus)
    usable = limits.throttling_quota or limits.cpus
    why = " usable under a quota" if limits.throttling_quota else " usable"
    return Outcome(
        met=need.holds_for(usable), found=f"{usable:.3g}{why}", todo="Give the job more CPUs."
    )


def memory(need: Need, facts: Facts, extra: Extra) -> Outcome:
    machine, more = facts.machine.memory, "Give the job more memory."
    limits = [
        (known(machine.total_bytes), more, ""),
        (known(machine.limit_bytes), more, " under a limit"),
        (known_or(machine.address_space_bytes, None), "Raise that limit.", " under `ulimit -v`"),
        (extra.ulimits.get("-d", (None,))[0], "Raise that limit.", " under `ulimit -d`"),
    ]
    usable, todo, what = min(limits, key=lambda limit: limit[0] or math.inf)
    return size_outcome(need, usable or 0, todo, what)


def shm(need: Need, facts: Facts, extra: Extra) -> Outcome:
    size = known(facts.machine.memory.shared_bytes)
    free = known(extra.free_disk_bytes[SHM])
    if isinstance(free, str):
        return _unwritable(SHM, free)
    todo = "Start the container with a larger --shm-size."
    if need.holds_for(size) and free < EMPTY_SHARE * size:
        return size_outcome(need, free, f"Delete what earlier jobs left in {SHM}.", " free")
    return size_outcome(need, size, todo)


def disk(need: Need, facts: Facts, extra: Extra) -> Outcome:
    free = known(extra.free_disk_bytes[need.name or os.curdir])
    place = need.name or "the working directory"
    if isinstance(free, str):
        return _unwritable(place, free)
    return size_outcome(need, free, "Free some space.", f" free in {place}")


def _unwritable(place: str, why: str) -> Outcome:
    return Outcome(
        met=False,
        found=f"that nothing can be written in {place} ({why})",
        todo="Check that the folder exists, has free space, and lets this user write.",
    )


def open_files(need: Need, facts: Facts, extra: Extra) -> Outcome:
    if "-n" not in extra.ulimits:
        raise Skip("this system has no such limit to read")
    soft, hard = extra.ulimits["-n"]
    found, enough = f"a limit of {soft:.0f}", int(need.amount) + (need.operator == ">")
    if need.holds_for(soft):
        return Outcome(met=True, found="")
    if enough <= hard and need.holds_for(enough):
        todo = "Set it in the shell that starts the job:"
        return Outcome(met=False, found=found, todo=todo, commands=(f"ulimit -S -n {enough}",))
    todo = f"The hard limit is {hard:.0f}. Ask the administrator, or use Docker's --ulimit nofile."
    return Outcome(met=False, found=found, todo=todo)
