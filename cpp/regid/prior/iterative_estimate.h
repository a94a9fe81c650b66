// An estimate for any nonlinear problem. A prior's free hyperparameters are tuned on the problem's linearization,
// which is the Laplace approximation of the evidence, in turns with the search for the parameters.
#pragma once

#include "regid/prior/estimate.h"
#include "regid/solve/levenberg_marquardt.h"

namespace regid {

// The parameters to start from are infeasible.
struct BadStart : std::exception {};

// The terms' free parameters and bounds, as yet without a penalty.
Objective plain_objective(const Terms& terms);

// Tunes the terms' prior at the problem's current point, and makes it the objective's penalty. `dependence` rows
// count as one.
void tune_penalty(Problem& problem, Point& point, Terms& terms, Objective& objective, Monitor& monitor,
                  double tolerance, double dependence = 1);

// Leaves the problem at the estimate.
Estimate estimate_iterative(Problem& problem, const Vector& start, Terms terms, const Limits& limits, Monitor& monitor);

}  // namespace regid
