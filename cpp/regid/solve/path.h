// Elastic-net solutions for a sequence of strengths, each started from the one before.
#pragma once

#include "regid/solve/design.h"
#include "regid/solve/monitor.h"
#include "regid/solve/separable.h"

namespace regid {

struct PathRequest {
  Separable terms;  // with zero kinks
  Vector l1_strengths;
  Vector l2_strengths;
  double tolerance = 0;  // of coordinate descent, on the objective
};

struct Path {
  Matrix parameters;  // (unknowns, strengths)
  Vector losses;
  Vector gaps;
  bool converged = true;
};

// Where every column is cheap to check.
Path follow_path(GramColumns& columns, const PathRequest& request, Monitor& monitor);

// Solves several strengths on the columns that are likely to matter, and then checks all columns in one pass.
Path follow_path(Design& design, const PathRequest& request, Monitor& monitor);

}  // namespace regid
