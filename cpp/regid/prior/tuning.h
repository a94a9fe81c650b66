// Chooses a prior's free hyperparameters, and its kind, by marginal likelihood.
#pragma once

#include "regid/prior/evidence.h"
#include "regid/solve/monitor.h"

namespace regid {

bool needs_search(const Prior& prior);

// Sets all values of the prior. A prior that was tuned before starts from its values.
// The search ends when -2 log evidence can fall by no more than the tolerance.
// False if the evidence cannot be computed in the precision of the equations.
bool tune(Evidence& evidence, Prior& prior, Monitor& monitor, double tolerance = 1e-6);

// Tuning finds some chance pattern even in a block that has no effect. This removes each weak block that does not pay
// for its hyperparameters, and once more for being there. A linearization cannot judge so large a change.
void drop_idle_blocks(Evidence& evidence, Prior& prior);

}  // namespace regid
