"""What runs in the examined Python."""


def probe():
    return {"imported": True}
