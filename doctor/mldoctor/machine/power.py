"""What holds the CPU's clock down: its governor, a power plan, the battery, or heat."""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ..model.machine import Power
from ..model.record import Unknown
from .files import read, read_int
from .system import output

# Windows names its plans in the user's language, and these ids never change.
WINDOWS_SAVER = "a1841308-3541-4fab-bc81-f71556f20b4a"
WINDOWS_EFFICIENCY = "961cc777-2547-4f9d-8174-7d86181b8a7a"
WINDOWS_SCHEMES = r"HKLM\SYSTEM\CurrentControlSet\Control\Power\User\PowerSchemes"

Ask = Callable[..., str | None]


class PowerMeter:
    """Make one before the work and describe after it, so that throttling in between is seen."""

    def __init__(self, cpu: int, root: Path = Path("/")) -> None:
        self._root = root
        self._cpu = root / f"sys/devices/system/cpu/cpu{cpu}"
        self._start = time.monotonic(), self._throttled_ms()

    def _throttled_ms(self) -> int | None:
        return read_int(self._cpu / "thermal_throttle/package_throttle_total_time_ms")

    def describe(self, system: str = sys.platform, ask: Ask = output) -> Power:
        battery = _linux_on_battery(self._root) if system == "linux" else _on_battery()
        if system == "darwin":
            return _macos(ask, battery)
        if system == "win32":
            return _windows(ask, battery)
        absent = Unknown("the system does not show how its clock is managed")
        allowed = read_int(self._cpu / "cpufreq/scaling_max_freq")
        top = read_int(self._cpu / "cpufreq/cpuinfo_max_freq")
        base = read_int(self._cpu / "cpufreq/base_frequency")  # turbo that is off is not a cap
        profile = read(self._root / "sys/firmware/acpi/platform_profile")
        (began_s, before), after = self._start, self._throttled_ms()
        heat: float | Unknown = Unknown("this CPU shows no count of thermal throttling")
        if before is not None and after is not None:
            heat = min((after - before) / 1e3 / max(time.monotonic() - began_s, 0.1), 1)
        return Power(
            governor=read(self._cpu / "cpufreq/scaling_governor") or absent,
            driver=read(self._cpu / "cpufreq/scaling_driver") or absent,
            clock_cap_share=min(allowed / (base or top), 1) if allowed and top else absent,
            saving_mode=absent if profile is None else _saving_profile(profile),
            on_battery=battery,
            thermal_throttle_share=heat,
        )


def _saving_profile(profile: str) -> str | None:
    return f"the {profile} platform profile" if profile in ("low-power", "quiet") else None


def _linux_on_battery(root: Path) -> bool | Unknown:
    """Whether the machine itself is on battery. psutil takes a wireless mouse's battery for its own."""
    try:
        listed = list((root / "sys/class/power_supply").iterdir())
    except OSError:
        return Unknown("the battery cannot be read")
    supplies = [folder for folder in listed if read(folder / "scope") != "Device"]
    batteries = [folder for folder in supplies if read(folder / "type") == "Battery"]
    chargers = [folder for folder in supplies if folder not in batteries]
    if not batteries or any(read_int(folder / "online") for folder in chargers):
        return False
    unplugged = any(read(folder / "type") == "Mains" for folder in chargers)
    statuses = {read(folder / "status") for folder in batteries}
    return "Discharging" in statuses or (unplugged and not statuses & {"Charging", "Full"})


def _on_battery() -> bool | Unknown:
    try:
        battery = psutil.sensors_battery()
    except (AttributeError, OSError, RuntimeError):
        return Unknown("the battery cannot be read")
    return battery is not None and battery.power_plugged is False


def _macos(ask: Ask, battery: bool | Unknown) -> Power:
    settings = ask("/usr/bin/pmset", "-g")
    saving = re.search(r"\b(low)?powermode\s+1\b", settings or "")
    limit = re.search(r"CPU_Speed_Limit\s*=\s*(\d+)", ask("/usr/bin/pmset", "-g", "therm") or "")
    silent = Unknown("pmset does not say")
    return Power(
        saving_mode=silent if settings is None else saving and "Low Power Mode",
        on_battery=battery,
        thermal_throttle_share=1 - int(limit.group(1)) / 100 if limit else silent,
    )


def _windows(ask: Ask, battery: bool | Unknown) -> Power:
    heat = Unknown("Windows does not show thermal throttling")
    schemes = ask("reg", "query", WINDOWS_SCHEMES)
    if schemes is None:
        unread = Unknown("the power plan cannot be read")
        return Power(saving_mode=unread, on_battery=battery, thermal_throttle_share=heat)
    active = dict(re.findall(r"(active\w+)\s+reg_sz\s+(\S+)", schemes.lower()))
    overlay = active.get(f"activeoverlay{'dc' if battery is True else 'ac'}powerscheme")
    mode = None
    if active.get("activepowerscheme") == WINDOWS_SAVER:
        mode = "the Power saver plan"
    elif overlay == WINDOWS_EFFICIENCY:
        mode = "the Best power efficiency mode"
    return Power(saving_mode=mode, on_battery=battery, thermal_throttle_share=heat)
