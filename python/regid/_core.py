"""The C++ core, in the variant that was chosen for this processor. `_core.pyi` describes it."""

from importlib import import_module

from regid._variants import ACTIVE

globals().update({k: v for k, v in vars(import_module(f"regid._core_{ACTIVE}")).items() if not k.startswith("__")})
