// Starting points for polynomial models, whose loss has many local minima.
//
// The first start is a least-squares fit, improved by Steiglitz-McBride iterations. Further ones take turns between
// drawing all poles afresh and redrawing one pair of the best fit's. They are tried while the errors still show
// dynamics, and always on short records, where errors can hide them.
#pragma once

#include "regid/prior/iterative_estimate.h"
#include "regid/structures/polynomial/polynomial_problem.h"

namespace regid {

// Descends most of the way from each start, and returns the best point. Leaves the terms' prior roughly tuned.
Point find_start(PolynomialProblem& problem, const FitTask& task, const Group& group, bool simulating, Terms& terms);

}  // namespace regid
