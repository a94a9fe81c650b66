"""A network with 30 units on 300 samples: without a penalty, with a token one, and with the default."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import regid


def record(rng, samples, noise):
    u, y = rng.uniform(-1, 1, samples), noise * rng.normal(size=samples)
    for t in range(2, samples):
        y[t] += 0.7 * y[t - 1] / (1 + 0.5 * y[t - 1] ** 2) + np.tanh(2 * u[t - 1]) + 0.4 * u[t - 2] ** 2
    return regid.Data(y, u)


rng = np.random.default_rng(0)
train, test = record(rng, 300, 0.1), record(rng, 1000, 0)
penalties = {"no penalty": None, "L2(1e-8)": regid.L2(1e-8), "default": regid.L2()}
figure, axes = plt.subplots(2, 3, figsize=(12, 6), sharex=True, sharey="row", layout="constrained")
for (name, penalty), (above, below) in zip(penalties.items(), axes.T, strict=True):
    model = regid.nlarx(
        train, 1, 2, 1, mapping=regid.Sigmoid(30), penalty=penalty, options=regid.Options(max_iterations=100)
    )
    comparison = regid.compare(test, model, horizon=np.inf)
    simulated = comparison.predictions[0][0][:100, 0]
    print(f"{name}: free-run fit {comparison.fit[0, 0]:.1f}")
    above.plot(test.y[:100], color="0.6", linewidth=2, label="plant")
    above.plot(simulated, linewidth=1, label="model")
    above.set_title(f"{name}: fit {comparison.fit[0, 0]:.1f}%")
    below.plot(simulated - test.y[:100], color="C3", linewidth=1)
    below.set_xlabel("sample")
axes[0, 0].set(ylabel="free run", ylim=(-2.5, 2.5))
axes[1, 0].set(ylabel="error", ylim=(-1, 1))
axes[0, 0].legend()
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
