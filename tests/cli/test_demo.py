import re

from regid.cli.main import main


def test_demo_prints_both_fits_and_writes_a_plot(tmp_path, capsys):
    assert main(["demo", "--plot", str(tmp_path / "demo.png")]) == 0
    plain, regularized = map(float, re.findall(r"simulation +(\S+)", capsys.readouterr().out))
    assert regularized > plain + 3
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_unwritable_plot_is_one_line(tmp_path, capsys):
    assert main(["demo", "--plot", str(tmp_path / "absent" / "demo.png")]) == 1
    assert capsys.readouterr().err.count("\n") == 1
