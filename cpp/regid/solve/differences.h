// Finite differences of a vector function, which is never called outside its bounds.
#pragma once

#include <functional>

#include "regid/linalg/types.h"

namespace regid {

using VectorFunction = std::function<void(const Vector& parameters, Vector& values)>;

// The steps, relative to a parameter, at which truncation and rounding errors balance.
inline double difference_share(bool central) { return central ? 6e-6 : 1.5e-8; }

class Differences {
 public:
  // Around a point with these values. All three must outlive this.
  Differences(const VectorFunction& function, const Vector& parameters, const Vector& values)
      : function_(function), parameters_(parameters), values_(values) {}

  // Steps one parameter forwards, or else backwards. False if both leave the bounds or give values that are not finite.
  bool step(Index parameter, double size, double lower, double upper);

  // Of the last step.
  const Vector& change() const { return ahead_; }
  // With `central`, from a parabola through a third point, which lies on the other side if there is room.
  Vector slope(bool central);

 private:
  bool probe(double& step, Vector& change);
  bool probe_either(double& step, double otherwise, Vector& change);

  const VectorFunction& function_;
  const Vector& parameters_;
  const Vector& values_;
  Index parameter_ = 0;
  double lower_ = 0;
  double upper_ = 0;
  double step_ = 0;
  Vector probe_;
  Vector ahead_;
  Vector behind_;
};

}  // namespace regid
