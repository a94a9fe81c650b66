#include "regid/solve/design.h"

#include "regid/linalg/simd.h"

namespace regid {

void Design::measure(const Vector& squares) {
  means_.setZero(squares.size());
  for (Index j = 0; j < squares.size() && constant_.size() > 0; ++j) means_[j] = dot(j, constant_.data());
  energies_ = squares - means_.cwiseAbs2();
  energies_ = (energies_.array() > 1e-13 * squares.array()).select(energies_, 0);
  scratch_.resize(rows());
}

void Design::residuals(const Vector& x, const Indices& candidates, VectorView out) const {
  out = target_;
  for (const Index j : candidates) {
    if (x[j] != 0) add(j, -x[j], out.data());
  }
  if (constant_.size() > 0) out -= constant_.dot(out) * constant_;
}

void Design::cross(Index column, const Indices& others, double* out) const {
  scratch_.setZero();
  add(column, 1, scratch_.data());
  for (Index k = 0; k < length(others); ++k)
    out[k] = dot(others[k], scratch_.data()) - means_[column] * means_[others[k]];
}

double Design::pull(const Vector& x, const Indices& candidates, Vector& pulls) {
  residuals(x, candidates, scratch_);
  for (const Index j : candidates) pulls[j] = energies_[j] > 0 ? dot(j, scratch_.data()) : 0;
  return scratch_.squaredNorm();
}

DenseDesign::DenseDesign(const ConstMatrixView& matrix, Vector target, Vector constant)
    : Design(std::move(target), std::move(constant)), matrix_(matrix) {
  measure(matrix.colwise().squaredNorm());
}

double DenseDesign::dot(Index column, const double* values) const {
  return matrix_.col(column).dot(ConstSamples(values, rows()));
}

void DenseDesign::add(Index column, double factor, double* values) const {
  Samples(values, rows()) += factor * matrix_.col(column);
}

// A general matrix product would first copy the matrix, which takes longer than these few products with it.
void DenseDesign::correlate(const Matrix& residuals, Batch& out) const {
  constexpr Index kColumns = simd::kWidth == 8 ? 4 : 2;  // as many sums as the registers hold
  constexpr Index kHalf = kBatch / 2;
  const Index whole = rows() / simd::kWidth * simd::kWidth;
  for (Index j = 0; j < matrix_.cols(); j += kColumns) {
    const auto column = [&](Index c) { return std::min(j + c, matrix_.cols() - 1); };
    const double* from[kColumns];
    simd::unroll<kColumns>([&](Index c) { from[c] = matrix_.col(column(c)).data(); });
    for (Index first = 0; first < kBatch; first += kHalf) {
      simd::Packet sums[kColumns * kHalf];
      simd::unroll<kColumns * kHalf>([&](Index s) { sums[s] = simd::broadcast(0); });
      for (Index t = 0; t < whole; t += simd::kWidth) {
        simd::Packet values[kColumns];
        simd::unroll<kColumns>([&](Index c) { values[c] = simd::load(from[c] + t); });
        simd::unroll<kColumns * kHalf>([&](Index s) {
          sums[s] = simd::multiply_add(values[s % kColumns], simd::load(residuals.col(first + s / kColumns).data() + t),
                                       sums[s]);
        });
      }
      simd::unroll<kColumns * kHalf>([&](Index s) {
        double sum = simd::sum(sums[s]);
        for (Index t = whole; t < rows(); ++t) sum += from[s % kColumns][t] * residuals(t, first + s / kColumns);
        out(first + s / kColumns, column(s % kColumns)) = sum;
      });
    }
  }
}

SparseDesign::SparseDesign(const SparseColumns& matrix, Vector target, Vector constant)
    : Design(std::move(target), std::move(constant)), matrix_(matrix) {
  Vector squares(matrix.columns);
  for (Index j = 0; j < matrix.columns; ++j) {
    squares[j] = ConstSamples(matrix.values + matrix.starts[j], matrix.starts[j + 1] - matrix.starts[j]).squaredNorm();
  }
  measure(squares);
}

double SparseDesign::dot(Index column, const double* values) const {
  double sums[4] = {};
  Index k = matrix_.starts[column];
  const Index end = matrix_.starts[column + 1];
  for (; k + 4 <= end; k += 4)
    simd::unroll<4>([&](Index s) { sums[s] += matrix_.values[k + s] * values[matrix_.rows[k + s]]; });
  for (; k < end; ++k) sums[0] += matrix_.values[k] * values[matrix_.rows[k]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void SparseDesign::add(Index column, double factor, double* values) const {
  const Index end = matrix_.starts[column + 1];
  for (Index k = matrix_.starts[column]; k < end; ++k) values[matrix_.rows[k]] += factor * matrix_.values[k];
}

void SparseDesign::correlate(const Matrix& residuals, Batch& out) const {
  const Batch by_row = residuals.transpose();
  for (Index j = 0; j < matrix_.columns; ++j) {
    Eigen::Matrix<double, kBatch, 1> sum = Eigen::Matrix<double, kBatch, 1>::Zero();
    for (Index k = matrix_.starts[j]; k < matrix_.starts[j + 1]; ++k)
      sum += matrix_.values[k] * by_row.col(matrix_.rows[k]);
    out.col(j) = sum;
  }
}

}  // namespace regid
