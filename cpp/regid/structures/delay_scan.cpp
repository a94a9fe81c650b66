#include "regid/structures/delay_scan.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/filters.h"

namespace regid {
namespace {

// out[k] = sum over t of x[t] signal[t - first - k]: a convolution with the reversed signal, in pieces that stay in the
// cache.
void correlate(const ConstVectorView& x, const ConstVectorView& signal, Index first, VectorView out) {
  constexpr Index kPiece = 512;
  const Index n = x.size();
  Vector reversed = Vector::Zero(n + first + out.size());
  reversed.head(n) = signal.reverse();
  out.setZero();
  for (Index t = 0; t < n; t += kPiece) {
    convolve(x.data() + t, std::min(kPiece, n - t), 1, reversed.data() + n - 1 + first - t, out.data(), out.data(),
             out.size());
  }
}

}  // namespace

DelayScan scan_delays(const ConstMatrixView& still, const ConstMatrixView& moving, const ConstVectorView& weights,
                      Index first, Index count) {
  const Index rows = still.rows();
  const Index known = still.cols() - 1;
  const Index q = moving.cols();
  const Matrix weighted = weights.asDiagonal() * still;
  Matrix base = Matrix::Zero(known + 1, known + 1);
  add_gram(base, weighted);

  Matrix crossed(count, (known + 1) * q);
  Matrix own(count, q * q);
  const bool is_whole = weights.minCoeff() > 0;
  for (Index j = 0; j < q; ++j) {
    for (Index i = 0; i <= known; ++i)
      correlate(weighted.col(i), moving.col(j), first, crossed.col(j * (known + 1) + i));
    for (Index i = j; i < q; ++i) {
      Vector products = moving.col(i).cwiseProduct(moving.col(j));
      if (!is_whole) {
        correlate(weights, products, first, own.col(j * q + i));
        continue;
      }
      for (Index t = 1; t < rows; ++t) products[t] += products[t - 1];
      for (Index k = 0; k < count; ++k) own(k, j * q + i) = first + k < rows ? products[rows - 1 - first - k] : 0;
    }
  }

  const Index size = known + q;
  DelayScan scan{Vector(count), Matrix(size, count)};
  Matrix gram(size + 1, size + 1);
  for (Index k = 0; k < count; ++k) {
    gram.topLeftCorner(known, known) = base.topLeftCorner(known, known);
    gram.row(size).head(known) = base.row(known).head(known);
    gram(size, size) = base(known, known);
    for (Index j = 0; j < q; ++j) {
      for (Index i = 0; i < known; ++i) gram(known + j, i) = crossed(k, j * (known + 1) + i);
      for (Index i = j; i < q; ++i) gram(known + i, known + j) = own(k, j * q + i);
      gram(size, known + j) = crossed(k, j * (known + 1) + known);
    }
    partial_cholesky(gram, size, 1e-12);
    scan.losses[k] = gram(size, size);
    scan.coefficients.col(k) = gram.row(size).head(size);
    solve_partial_transposed(gram, scan.coefficients.col(k));
  }
  return scan;
}

}  // namespace regid
