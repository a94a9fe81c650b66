// Coordinate descent, for problems whose active unknowns are too many to factor.
#pragma once

#include "regid/solve/design.h"
#include "regid/solve/monitor.h"
#include "regid/solve/separable.h"

namespace regid {

// Improves x over the candidates, outside which it is zero, until the objective is within about `tolerance` of its
// minimum, relatively. False if the sweeps run out.
bool coordinate_descent(const Design& design, const Separable& terms, const Indices& candidates, double tolerance,
                        Vector& x, Monitor& monitor);

}  // namespace regid
