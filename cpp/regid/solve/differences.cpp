#include "regid/solve/differences.h"

namespace regid {

bool Differences::probe(double& step, Vector& change) {
  probe_ = parameters_;
  const double value = probe_[parameter_] += step;
  if (value < lower_ || value > upper_) return false;
  step = value - parameters_[parameter_];
  function_(probe_, change);
  change -= values_;
  return std::isfinite(change.squaredNorm());
}

bool Differences::probe_either(double& step, double otherwise, Vector& change) {
  if (probe(step, change)) return true;
  step = otherwise;
  return probe(step, change);
}

bool Differences::step(Index parameter, double size, double lower, double upper) {
  parameter_ = parameter;
  lower_ = lower;
  upper_ = upper;
  step_ = size;
  return probe_either(step_, -size, ahead_);
}

Vector Differences::slope(bool central) {
  double second = -step_;
  if (!central || !probe_either(second, 2 * step_, behind_)) return ahead_ / step_;
  return (ahead_ * (second / step_) - behind_ * (step_ / second)) / (second - step_);
}

}  // namespace regid
