import inspect
import os
import subprocess
import sys
from dataclasses import fields, is_dataclass
from importlib import metadata

import pytest

import regid
from regid._variants import choose, installed

ALL = ["baseline", "v3", "v4"]


def run(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def test_best_variant_that_can_run_is_chosen():
    assert [choose("", ALL, level) for level in (1, 3, 4)] == ALL
    assert choose("", ["baseline", "v4"], 3) == "baseline"
    assert choose("x86-64-v3", ALL, 4) == "v3"


@pytest.mark.parametrize(
    ("wanted", "message"), [("v4", "processor lacks"), ("v3", "not installed"), ("avx", "names no")]
)
def test_impossible_variant_is_refused(wanted, message):
    with pytest.raises(ImportError, match=message):
        choose(wanted, ["baseline", "v4"], 3)


def test_environment_overrides_the_variant():
    wanted = installed()[0]
    assert run("import regid; print(regid.show_config()['isa'])", REGID_ISA=wanted).stdout.strip().endswith(wanted)
    assert "REGID_ISA=sse9" in run("import regid", REGID_ISA="sse9").stderr


def test_fitting_needs_only_numpy():
    code = """
import sys
before = set(sys.modules)
import regid
regid.fir(regid.Data([0, 1, 3, 2, 5, 1], [1, 3, 2, 5, 1, 0]), 2)
print(sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""
    assert run(code).stdout.strip() == "['numpy', 'regid']"


def test_missing_extra_gives_the_install_line():
    code = "import sys; sys.modules['matplotlib'] = None; import regid; regid.Data([1, 2]).plot()"
    assert "pip install matplotlib" in run(code).stderr


def test_version_is_the_distributions():
    assert regid.__version__ == metadata.version("regid")


@pytest.mark.parametrize("name", [name for name in regid.__all__ if name != "__version__"])
def test_public_names_and_their_parameters_are_documented(name):
    item = getattr(regid, name)
    text = inspect.getdoc(item)
    if "See `polynomial`" in text:
        text += inspect.getdoc(regid.polynomial) + "model:"
    parameters = [f.name for f in fields(item)] if is_dataclass(item) else []
    if inspect.isfunction(item) or item in (regid.Data, regid.Polynomial, regid.StateSpace, regid.TransferFunction):
        parameters = inspect.signature(item).parameters
    assert text
    assert [p for p in parameters if not p.startswith("_") and f"{p}:" not in text] == []
