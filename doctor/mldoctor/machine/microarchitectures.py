"""Names a CPU's microarchitecture, which a virtual machine often leaves out of the model name."""

# By vendor and family: each name, with its model numbers. An Arm CPU has a part number alone.
MODELS = {
    ("intel", 6): {
        "Sandy Bridge": (0x2A, 0x2D),
        "Ivy Bridge": (0x3A, 0x3E),
        "Haswell": (0x3C, 0x3F, 0x45, 0x46),
        "Broadwell": (0x3D, 0x47, 0x4F, 0x56),
        "Skylake": (0x4E, 0x5E, 0x55),
        "Kaby Lake to Comet Lake": (0x8E, 0x9E, 0xA5, 0xA6),
        "Ice Lake": (0x6A, 0x6C, 0x7D, 0x7E),
        "Tiger Lake": (0x8C, 0x8D),
        "Rocket Lake": (0xA7,),
        "Alder Lake": (0x97, 0x9A),
        "Raptor Lake": (0xB7, 0xBA, 0xBF),
        "Meteor Lake": (0xAA, 0xAC),
        "Lunar Lake": (0xBD,),
        "Arrow Lake": (0xB5, 0xC5, 0xC6),
        "Sapphire Rapids": (0x8F,),
        "Emerald Rapids": (0xCF,),
        "Granite Rapids": (0xAD, 0xAE),
        "Sierra Forest": (0xAF,),
    },
    ("amd", 23): {"Zen": (*range(0x30),), "Zen 2": (*range(0x30, 0x50), *range(0x60, 0xB0))},
    ("amd", 25): {
        "Zen 3": (*range(0x10), *range(0x20, 0x60)),
        "Zen 4": (*range(0x10, 0x20), *range(0x60, 0xB0)),
    },
    ("amd", 26): {"Zen 5": (*range(0x30), *range(0x40, 0x50), *range(0x60, 0x80))},
    ("arm", None): {
        "Cortex-A72": (0xD08,),
        "Cortex-A76": (0xD0B,),
        "Neoverse N1": (0xD0C,),
        "Neoverse N2": (0xD49,),
        "Neoverse V1": (0xD40,),
        "Neoverse V2": (0xD4F,),
    },
}


def microarchitecture(
    vendor: str, family: int | None, model: int | None, stepping: int | None
) -> str | None:
    """Look up the name. Return None for a CPU that is not in the table."""
    if (vendor, family, model) == ("intel", 6, 0x55) and (stepping or 0) >= 5:
        return "Cascade Lake" if (stepping or 0) < 10 else "Cooper Lake"
    names = MODELS.get((vendor, family), {})
    return next((name for name, models in names.items() if model in models), None)
