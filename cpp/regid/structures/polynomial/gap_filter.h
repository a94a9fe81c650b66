// Exact prediction errors around missing outputs, with their derivatives.
//
// The model's fixed predictor runs on a record whose gaps are filled with anything. A Kalman filter for the error that
// this leaves in the predictor's state then turns its errors into true innovations. The same filter serves the columns
// of derivatives; those of the noise model's parameters also get the change of the filter's own gains.
#pragma once

#include "regid/structures/polynomial/polynomial_layout.h"

namespace regid {

class GapFilter {
 public:
  // Whether the output's predictor uses its past values at all.
  static bool is_needed(const Layout& layout, Index output);

  // For rows that hold the error alone.
  GapFilter(const Layout& layout, Index output, const Vector& parameters);

  // For rows whose last columns are the slopes of the prediction by the output's parameters, times these signs, and
  // the error.
  GapFilter(const Layout& layout, Index output, const Vector& parameters, const Vector& signs);

  // Of the next row's innovation, relative to the noise.
  double variance() const { return 1 + own_.covariance(0, 0); }

  // What to take off the next row to get its innovation.
  auto correction() const { return shift_.col(0); }

  // Whether rows pass unchanged until the next gap.
  bool is_idle() const { return idle_; }

  // Moves past a row, given with its innovation. An unobserved row's innovation is ignored.
  void step(const ConstVectorView& row, const ConstVectorView& innovation, bool observed);

 private:
  // The disturbance in observer form with the state of its Kalman filter, or the derivative of these by one parameter.
  struct Parts {
    Vector feedback;    // the first column of the transition matrix, which otherwise shifts up
    Vector gain;        // of the fixed predictor
    Matrix covariance;  // with a last row and column of zeros, so that the shift can read past the end
    Vector carried;     // its first column, shifted up
    Vector kalman_gain;
    Index column = 0;
    double sign = 1;

    Parts(Index states, const Vector& poles, const Vector& zeros);
  };

  void step_slope(Parts& slope, double error, double innovation, bool observed);
  void restart();

  Parts own_;
  std::vector<Parts> slopes_;
  Matrix shift_;  // (row width, states + 1): the Kalman state less the fixed predictor's
  Vector first_;
  double largest_ = 0;
  bool idle_ = true;
};

}  // namespace regid
