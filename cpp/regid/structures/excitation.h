// Inputs that cannot determine a model, whatever the penalty hides.
#pragma once

#include "regid/solve/monitor.h"
#include "regid/structures/frame.h"

namespace regid {

struct WeakInput {
  Index input = 0;
  Index order = 0;   // the parameters that it can determine: none if constant, two per sine
  Indices partners;  // if not empty, it is a linear combination of these inputs instead
};

// `needed` holds, by input, the number of parameters that depend on it. Zero passes an input over.
std::vector<WeakInput> find_weak_inputs(const Record& record, const Frame& frame, const Indices& needed,
                                        Monitor& monitor);

}  // namespace regid
