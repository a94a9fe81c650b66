// The Huber loss as row weights: squared within 1.345 robust standard deviations, and linear beyond.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// The standard deviation that the median size of the errors implies. NaN entries do not count.
inline double robust_deviation(std::vector<double> errors) {
  errors.erase(std::remove_if(errors.begin(), errors.end(), [](double e) { return std::isnan(e); }), errors.end());
  if (errors.empty()) return 0;
  for (double& error : errors) error = std::abs(error);
  const auto middle = errors.begin() + length(errors) / 2;
  std::nth_element(errors.begin(), middle, errors.end());
  return *middle / 0.6744897501960817;
}

// The factor on a row, whose square weights its squared error.
inline double huber_factor(double error, double deviation) {
  const double threshold = 1.345 * deviation;
  return std::abs(error) <= threshold || deviation == 0 ? 1 : std::sqrt(threshold / std::abs(error));
}

// For normal errors, the mean weight is 0.956 and the estimate is 95% efficient. This variance times the inverse of the
// weighted Gram matrix is therefore the estimate's covariance.
inline double huber_variance(double deviation) { return square(deviation) * 0.956 / 0.95; }

}  // namespace regid
