// Fits a group of outputs with the iterative solver.
#pragma once

#include "regid/structures/polynomial/fit_task.h"

namespace regid {

// Without `start`, it searches from several starting points.
GroupFit fit_iteratively(const FitTask& task, const Group& group, const Terms& terms, bool simulating,
                         const Vector* start);

}  // namespace regid
