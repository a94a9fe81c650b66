"""Regularized ARX on a measured record: the hair dryer of DaISy, the identification database of KU Leuven.

Usage: python examples/hair_dryer.py path/to/dryer.dat
"""

import sys

import numpy as np

import regid

voltage, temperature = np.loadtxt(sys.argv[1]).T
data = regid.Data(temperature, voltage, dt=0.08, outputs="temperature", inputs="voltage")
no_offset = regid.Options(offset=False)

print("A small model of the first 300 samples, with their means removed")
small = regid.arx(data[:300].detrend(), 2, 2, 3, options=no_offset)
print("a =", small.a.round(5), " b =", small.b.round(5))

print("\nA large model with and without a kernel, with the overall means removed")
train, test = data.detrend().split(500)
tuned = regid.arx(train, 15, 15, 1, penalty=regid.Kernel("tc"), options=no_offset)
plain = regid.arx(train, 15, 15, 1, options=no_offset)
print(regid.compare(test, tuned, plain, labels=["TC kernel", "no penalty"]))
print("Real poles of the regularized model:", np.sort(tuned.poles[tuned.poles.imag == 0].real).round(2))

print(f"\nThe raw record with default options, on the {regid.show_config()['isa']} variant")
train, test = data.split(0.5)
model = regid.arx(train, 15, 15, 1, penalty=regid.Kernel("tc"))
print(model)
print(regid.compare(test, model, labels=["raw record"]))
