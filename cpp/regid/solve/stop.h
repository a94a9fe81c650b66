// Why a solver ended.
#pragma once

namespace regid {

// From best to worst, so that the maximum describes several searches.
enum class Stop {
  kSolved,          // a linear problem, in closed form
  kConverged,       // no step promises more than the tolerance
  kInsignificant,   // further steps gain less than the noise could
  kAtBoundary,      // better points lie beyond the edge of the feasible region
  kCallback,        // the caller asked
  kIterationLimit,  // the steps ran out
  kFlat,            // some parameter has no effect here, so a better point may lie in any direction
  kStalled,         // the derivatives promise progress that no step delivers
};

}  // namespace regid
