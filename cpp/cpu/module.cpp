// regid._cpu: tells which variant of the core can run, before any of them is loaded.
#include <Python.h>

#include "isa_level.h"

PyMODINIT_FUNC PyInit__cpu() {  // NOLINT(bugprone-reserved-identifier): Python fixes the name
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, nullptr, nullptr, nullptr, nullptr, nullptr};
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr && PyModule_AddIntConstant(module, "level", regid::isa_level()) != 0) Py_CLEAR(module);
  return module;
}
