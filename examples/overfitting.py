"""A polynomial of degree 14 through 16 noisy points, without a penalty and with each of the three.

Usage: python examples/overfitting.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import regid

rng = np.random.default_rng(3)
x, grid = np.linspace(-1, 1, 16), np.linspace(-1, 1, 400)
y, truth = np.sin(2.5 * x) + 0.15 * rng.normal(size=len(x)), np.sin(2.5 * grid)

penalties = {"no penalty": None, "ridge": regid.L2(), "lasso": regid.L1(), "elastic net": regid.L1L2()}
figure, panels = plt.subplots(1, 4, figsize=(12, 3.5), sharey=True, layout="constrained")
for panel, (name, penalty) in zip(panels, penalties.items(), strict=True):
    fit = regid.regress(x, y, basis=regid.Monomials(14), penalty=penalty)
    curve = fit.predict(grid)
    summary = f"{name}: {np.count_nonzero(fit.parameters)} terms, error {np.sqrt(np.mean((curve - truth) ** 2)):.2f}"
    print(summary)
    panel.plot(grid, truth, color="0.7", linewidth=3, label="truth")
    panel.plot(x, y, "k.", label="points")
    panel.plot(grid, curve, label="fit")
    panel.set(title=summary, xlabel="x", ylim=(-2, 2))
panels[-1].legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "overfitting.png")
