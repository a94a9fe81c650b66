"""Which build runs."""

from __future__ import annotations

import numpy as np

from regid import _core, _cpu, _variants
from regid._version import __version__


class Config(dict[str, str]):
    """Facts by name, shown as a table."""

    def __repr__(self) -> str:
        return "\n".join(f"{name:<20} {value}" for name, value in self.items())


def _full_name(variant: str) -> str:
    return variant if variant == "baseline" else f"x86-64-{variant}"


def show_config() -> Config:
    """The version, the variant of the core that runs (`"isa"`) and its build, as a dict that prints as a table."""
    supported = [name for name, level in _variants.LEVELS.items() if level <= _cpu.level]
    return Config(
        version=__version__,
        isa=_full_name(_variants.ACTIVE),
        installed=", ".join(map(_full_name, _variants.installed())),
        processor=_full_name(supported[-1]),
        vector_instructions=_core.vector_instructions,
        compiler=_core.compiler,
        eigen=_core.eigen_version,
        numpy=np.__version__,
    )
