#include "regid/linalg/matrix_equations.h"

#include "regid/linalg/dense.h"

namespace regid {
namespace {

constexpr int kMostDoublings = 60;

// a p a'.
Matrix sandwich(const Matrix& a, const Matrix& p) { return product(product(a, p), a.transpose()); }

bool is_negligible(const Matrix& change, const Matrix& sum) {
  return !(change.diagonal().array().abs() > 1e-15 * sum.diagonal().array()).any();
}

// P = a P a' + q.
Matrix lyapunov(Matrix a, Matrix q) {
  for (int doubling = 0; doubling < kMostDoublings; ++doubling) {
    const Matrix change = sandwich(a, q);
    q += change;
    if (is_negligible(change, q)) break;
    a = product(a, a);
  }
  return q;
}

// P = a P (I + g P)^-1 a' + h, by the structured doubling algorithm.
Matrix riccati(Matrix a, Matrix g, Matrix h) {
  for (int doubling = 0; doubling < kMostDoublings; ++doubling) {
    Matrix coupling = product(h, g);
    coupling.diagonal().array() += 1;
    Matrix both(a.rows(), 2 * a.cols());
    both << a, h;
    both = solve_square(coupling, both);
    const Matrix change = sandwich(a, both.rightCols(a.cols()));
    h += (change + change.transpose()) / 2;
    if (is_negligible(change, h)) break;
    g += transposed_product(a, product(g, both.leftCols(a.cols())));
    a = product(a, both.leftCols(a.cols()));
  }
  return h;
}

}  // namespace

Matrix gramian_root(Matrix a, const Matrix& b) {
  Matrix root = b.transpose();
  for (int doubling = 0; doubling < kMostDoublings; ++doubling) {
    Matrix both(2 * root.rows(), a.rows());
    both << root, product(root, a.transpose());
    const bool ended =
        !(both.bottomRows(root.rows()).colwise().norm().array() > 1e-17 * root.colwise().norm().array()).any();
    if (ended) break;
    root = both.rows() > both.cols() ? triangularize(std::move(both)) : both;
    a = product(a, a);
  }
  return root;
}

KalmanGain kalman_gain(const Matrix& a, const Matrix& c, const Matrix& noise) {
  const Index n = a.rows();
  const Index outputs = c.rows();
  const Matrix r = noise.bottomRightCorner(outputs, outputs);
  const Matrix s = noise.topRightCorner(n, outputs);
  if (n == 0) return {s, r};
  const auto gain_for = [&](const Matrix& p) {
    const Matrix covariance = sandwich(c, p) + r;
    const Matrix cross = product(product(c, p), a.transpose()) + s.transpose();
    return KalmanGain{solve_square(covariance, cross).transpose(), covariance};
  };
  const Matrix whitened = solve_square(r, c);
  const Matrix loop = a - product(s, whitened);
  const Matrix g = transposed_product(c, whitened);
  Matrix h = noise.topLeftCorner(n, n) - product(s, solve_square(r, s.transpose()));

  // Doubling misses an unstable mode that no noise drives. So each state gets a trace of noise, in proportion to how
  // well it is seen, and Newton steps on the true equation take that out again.
  Vector seen = Vector::Zero(n);
  Matrix rows = c;
  for (Index step = 0; step < n; ++step, rows = product(rows, loop)) {
    seen += (rows.array().square().colwise() / r.diagonal().array()).colwise().sum().matrix().transpose();
  }
  h.diagonal() += (seen.array() > 0).select(1e-9 / seen.array(), 0).matrix();
  KalmanGain best = gain_for(riccati(loop, g, h));
  for (int step = 0; step < 3; ++step) {
    Matrix mix(n, n + outputs);
    mix << Matrix::Identity(n, n), -best.gain;
    KalmanGain next = gain_for(lyapunov(a - product(best.gain, c), sandwich(mix, noise)));
    if (!next.gain.allFinite()) break;
    const bool settled = next.gain.isApprox(best.gain, 1e-7);
    best = std::move(next);
    if (settled) break;
  }
  return best;
}

KalmanGain stable_gain(const Matrix& a, const Matrix& c, const Matrix& k, const Matrix& covariance) {
  Matrix both(k.rows() + k.cols(), k.cols());
  both << k, Matrix::Identity(k.cols(), k.cols());
  return kalman_gain(a, c, sandwich(both, covariance));
}

}  // namespace regid
