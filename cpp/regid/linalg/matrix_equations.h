// Lyapunov and Riccati equations in discrete time, by doubling.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// R with R' R = P, where P = a P a' + b b' and a is stable. Small singular values of R keep their accuracy.
Matrix gramian_root(Matrix a, const Matrix& b);

// The steady Kalman predictor of x(t + 1) = a x + w, y = c x + v.
struct KalmanGain {
  Matrix gain;
  Matrix covariance;  // of the innovations
};

// `noise` is the covariance of (w, v). The predictor is stable, but for modes on the unit circle that w does not reach.
KalmanGain kalman_gain(const Matrix& a, const Matrix& c, const Matrix& noise);

// The stable predictor of the process with w = k e and v = e, for e of this covariance.
KalmanGain stable_gain(const Matrix& a, const Matrix& c, const Matrix& k, const Matrix& covariance);

}  // namespace regid
