"""This process's memory, in bytes, from Linux's own account."""

from pathlib import Path


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def resident_bytes():
    return _status("VmRSS")


def peak_bytes():
    """Not getrusage's peak, which a new process inherits from its parent."""
    return _status("VmHWM")
