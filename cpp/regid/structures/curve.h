// A least-squares problem given by a function for its residuals, and perhaps one for their Jacobian.
#pragma once

#include <functional>

#include "regid/prior/estimate.h"
#include "regid/solve/differences.h"

namespace regid {

struct Curve {
  VectorFunction residuals;
  std::function<void(const Vector& parameters, Matrix& jacobian)> jacobian;  // empty: finite differences
};

struct CurveOptions {
  bool huber = false;
  Index max_iterations = 0;
  double tolerance = 0;
};

Estimate fit_curve(const Curve& curve, const Vector& start, const Request& request, const CurveOptions& options,
                   Monitor& monitor);

}  // namespace regid
