"""Chooses the build of the core that suits the processor."""

from __future__ import annotations

import os
from importlib.util import find_spec

from regid import _cpu

LEVELS = {"baseline": 1, "v3": 3, "v4": 4}


def installed() -> list[str]:
    return [name for name in LEVELS if find_spec(f"regid._core_{name}")]


def choose(wanted: str, available: list[str], level: int) -> str:
    """The variant that REGID_ISA names, or else the best one that can run."""
    runnable = [name for name in available if LEVELS[name] <= level]
    name = wanted.strip().lower().removeprefix("x86-64-")
    if not name:
        if not runnable:
            raise ImportError(f"this processor can run none of regid's installed variants ({', '.join(available)})")
        return runnable[-1]
    if name not in LEVELS:
        raise ImportError(f"REGID_ISA={wanted} names no instruction set; choose baseline, x86-64-v3 or x86-64-v4")
    if LEVELS[name] > level:
        raise ImportError(f"REGID_ISA={wanted} needs instructions that this processor lacks")
    if name not in available:
        raise ImportError(f"REGID_ISA={wanted} is not installed; reinstall regid with REGID_VARIANTS=all")
    return name


ACTIVE = choose(os.environ.get("REGID_ISA", ""), installed(), _cpu.level)
