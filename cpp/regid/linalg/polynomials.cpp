#include "regid/linalg/polynomials.h"

#include "regid/linalg/dense.h"

namespace regid {

Vector monic(const ConstVectorView& tail) {
  Vector polynomial(tail.size() + 1);
  polynomial[0] = 1;
  polynomial.tail(tail.size()) = tail;
  return polynomial;
}

Vector multiply(const ConstVectorView& a, const ConstVectorView& b) {
  Vector result = Vector::Zero(a.size() + b.size() - 1);
  for (Index i = 0; i < a.size(); ++i) result.segment(i, b.size()) += a[i] * b;
  return result;
}

Eigen::VectorXcd roots(const ConstVectorView& tail) {
  const Index n = tail.size();
  if (n == 0) return {};
  Matrix companion = Matrix::Zero(n, n);
  companion.row(0) = -tail;
  for (Index i = 1; i < n; ++i) companion(i, i - 1) = 1;
  return eigenvalues(companion);
}

Vector tail_from_roots(const Eigen::VectorXcd& roots) {
  Eigen::VectorXcd polynomial = Eigen::VectorXcd::Unit(roots.size() + 1, 0);
  for (Index k = 0; k < roots.size(); ++k) {
    for (Index i = k + 1; i >= 1; --i) polynomial[i] -= roots[k] * polynomial[i - 1];
  }
  return polynomial.tail(roots.size()).real();
}

void scale_roots(VectorView tail, double factor) {
  double power = 1;
  for (double& coefficient : tail) coefficient *= power *= factor;
}

bool roots_within(const ConstVectorView& tail, double radius) {
  Vector a = tail;
  scale_roots(a, 1 / radius);
  for (Index n = a.size() - 1; n >= 0; --n) {
    const double reflection = a[n];
    if (!(std::abs(reflection) < 1)) return false;
    const double gain = 1 / ((1 - reflection) * (1 + reflection));
    for (Index i = 0, j = n - 1; i <= j; ++i, --j) {
      const double low = a[i];
      const double high = a[j];
      a[i] = (low - reflection * high) * gain;
      a[j] = (high - reflection * low) * gain;
    }
  }
  return true;
}

}  // namespace regid
