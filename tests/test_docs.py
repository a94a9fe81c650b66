"""Runs the examples, and every Python block of the README and the manual."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize("page", sorted(name for name, blocks in PAGES.items() if blocks))
def test_page_runs_and_its_assertions_hold(page, pyplot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), names)
    assert "regid" in names


def test_hair_dryer_example(reference_data, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["hair_dryer.py", str(reference_data / "daisy/dryer.dat")])
    runpy.run_path(str(ROOT / "examples/hair_dryer.py"))
    printed = capsys.readouterr().out
    assert all(value in printed for value in ("-1.27374", "0.39355", "0.06662", "0.04448", "-0.19"))
    tuned, plain, raw = map(float, re.findall(r"simulation +(\S+)", printed))
    assert (round(tuned, 1), round(plain, 1)) == (89.5, 89.1)
    assert raw >= 85


def test_overfitting_example(pyplot, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["overfitting.py", str(tmp_path / "fits.png")])
    runpy.run_path(str(ROOT / "examples/overfitting.py"))
    plain, *penalized = map(float, re.findall(r"error (\S+)", capsys.readouterr().out))
    assert max(penalized) < plain / 2
    assert (tmp_path / "fits.png").exists()
