"""From continuous to discrete time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from regid.algebra.realization import Realization, split_system
from regid.errors import DataError


def sampled(system: Realization, dt: float, method: str) -> Realization:
    """The discrete equivalent, with one port per input. Its `noise` is left as it is."""
    if method == "tustin":
        fractions = system.delays - np.floor(system.delays / dt + 1e-9) * dt
        whole = system.with_pade(1, np.where(fractions > 1e-9 * dt, fractions, 0))
        return tustin(whole, dt).by_inputs()
    form, values = replace(system, noise=None).core(dt, method)
    matrix, taps = form.sample(values)
    if not np.isfinite(matrix).all():
        raise DataError(f"the model grows beyond the range of numbers within one sample of dt={dt:g}")
    a, b, c, d = split_system(matrix[:, : -system.outputs], system.states)
    ports, lags = np.array(taps, dtype=np.intp).reshape(-1, 2).T
    # A linear hold lets the next input reach the next state. The state less that part is causal.
    ahead = lags < 0
    b[:, ahead], d[:, ahead] = a @ b[:, ahead], c @ b[:, ahead]
    k = None if system.k is None else matrix[: system.states, -system.outputs :]
    return Realization(a, b, c, d, k, tuple(ports.tolist()), lags.clip(0) * dt, dt, system.noise).by_inputs()


def tustin(system: Realization, dt: float) -> Realization:
    """s = (2 / dt) (z - 1) / (z + 1), in whichever direction the system calls for."""
    identity = np.eye(system.states)
    continuous = system.dt is None
    pole = 2 / dt if continuous else -1.0
    if np.abs(system.poles - pole).min(initial=np.inf) < 1e-9 * abs(pole):
        raise DataError(f'Tustin\'s method has no equivalent of the pole at {pole:g}; use method="zoh"')
    inverse = np.linalg.inv(identity - system.a * dt / 2 if continuous else (identity + system.a) / 2)
    if continuous:
        a, drive, through = 2 * inverse - identity, inverse * dt, dt / 2
    else:
        a, drive, through = (identity - inverse) * 2 / dt, inverse / dt, -0.5
    c = system.c @ inverse
    k = None if system.k is None else drive @ system.k
    return replace(
        system, a=a, b=drive @ system.b, c=c, d=system.d + through * c @ system.b, k=k, dt=dt if continuous else None
    )
