#include "regid/solve/quadratic_solver.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/log_product.h"

namespace regid {
namespace {

NormalEquations live_part(const NormalEquations& equations, const QuadraticPenalty& penalty) {
  Indices columns = penalty.live_unknowns();
  columns.push_back(equations.unknowns());
  return equations.select(columns);
}

// The lower triangle of T' G T, and T' X' y, for a diagonal T.
void scale_gram(const NormalEquations& equations, const QuadraticPenalty& penalty, MatrixView out, Vector& moment) {
  const double* scale = penalty.scale.data();
  for (auto block = penalty.blocks.begin(); block != penalty.blocks.end(); ++block) {
    for (Index j = 0; j < block->live; ++j) {
      const Index z = block->offset + j;
      const double* from = equations.gram.col(block->first + j).data();
      double* to = out.col(z).data();
      const double factor = scale[z];
      moment[z] = factor * from[equations.unknowns()];
      for (auto below = block; below != penalty.blocks.end(); ++below) {
        const Index shift = below->first - below->offset;
        const Index end = below->offset + below->live;
        for (Index i = std::max(z, below->offset); i < end; ++i) to[i] = factor * scale[i] * from[i + shift];
      }
    }
  }
}

}  // namespace

bool QuadraticSolver::solve(const NormalEquations& equations, const QuadraticPenalty& penalty) {
  size_ = penalty.coordinates;
  if (storage_.cols() < size_) storage_.resize((size_ + 7) / 8 * 8, size_);
  z_.resize(size_);
  undetermined_.clear();
  nullity_ = 0;
  if (!(equations.has_root() ? factor_root(equations, penalty) : factor_gram(equations, penalty))) return false;
  solve_lower_transposed(factor(), z_);
  LogProduct determinant;
  for (Index i = 0; i < size_; ++i) determinant.multiply(storage_(i, i) / (penalty.own[i] != 0 ? penalty.own[i] : 1));
  log_det_ = 2 * determinant.value();
  return std::isfinite(log_det_ + misfit_);
}

bool QuadraticSolver::factor_gram(const NormalEquations& equations, const QuadraticPenalty& penalty) {
  MatrixView m = factor();
  if (penalty.has_basis()) {
    half_transformed_ = penalty.transform_columns(live_part(equations, penalty).gram.leftCols(size_));
    m = penalty.transform_columns(half_transformed_.topRows(size_).transpose());
    z_ = half_transformed_.row(size_);
  } else {
    scale_gram(equations, penalty, m, z_);
  }
  for (Index i = 0; i < size_; ++i) {
    m(i, i) += square(penalty.own[i]);
    if (i == 0) continue;
    m(i - 1, i - 1) += square(penalty.link[i]);
    m(i, i - 1) += penalty.own[i] * penalty.link[i];
  }
  diagonal_ = m.diagonal();
  if (!cholesky(m)) return false;
  solve_lower(m, z_);
  misfit_ = std::max(equations.energy() - z_.squaredNorm(), 0.0);
  return true;
}

bool QuadraticSolver::factor_root(const NormalEquations& equations, const QuadraticPenalty& penalty) {
  const Matrix root = live_part(equations, penalty).root;
  const Matrix data = penalty.transform_columns(root.leftCols(size_));
  if (penalty.has_basis()) half_transformed_ = transposed_product(root, data);
  const Matrix null = null_rows(data, equations, penalty);
  Matrix stacked = Matrix::Zero(data.rows() + nullity_ + size_, size_ + 1);
  stacked.topLeftCorner(data.rows(), size_) = data;
  stacked.col(size_).head(data.rows()) = root.col(size_);
  stacked.block(data.rows(), 0, nullity_, size_) = null;
  for (Index i = 0, row = data.rows() + nullity_; i < size_; ++i, ++row) {
    stacked(row, i) = penalty.own[i];
    if (i > 0) stacked(row, i - 1) = penalty.link[i];
  }
  diagonal_ = stacked.leftCols(size_).colwise().squaredNorm();
  Matrix upper = triangularize(std::move(stacked));
  for (Index i = 0; i < size_; ++i) {
    if (upper(i, i) < 0) upper.row(i) *= -1;
  }
  factor() = upper.topLeftCorner(size_, size_).transpose();
  z_ = upper.col(size_).head(size_);
  misfit_ = square(upper(size_, size_));
  return true;
}

// Rows that penalise just the directions which change nothing. They pick the solution of least scaled norm.
Matrix QuadraticSolver::null_rows(const Matrix& data, const NormalEquations& equations,
                                  const QuadraticPenalty& penalty) {
  Indices flat;
  for (Index i = 0; i < size_; ++i) {
    if (penalty.own[i] == 0) flat.push_back(i);
  }
  Matrix columns(data.rows(), length(flat));
  Vector norms(length(flat));
  for (Index k = 0; k < length(flat); ++k) {
    const double norm = data.col(flat[k]).norm();
    norms[k] = norm > 0 ? norm : 1;
    columns.col(k) = data.col(flat[k]) / norms[k];
  }
  const PivotedQr qr = pivoted_qr(std::move(columns), equations.rank_tolerance);
  const Index rank = qr.upper.rows();
  const Matrix leading = qr.upper.leftCols(rank).transpose();
  nullity_ = length(flat) - rank;
  Matrix rows = Matrix::Zero(nullity_, size_);
  Vector involved = Vector::Zero(penalty.unknowns);
  const Vector energies = equations.gram.diagonal().head(penalty.unknowns);
  for (Index k = 0; k < nullity_; ++k) {
    Vector dependence = qr.upper.col(rank + k);
    solve_lower_transposed(leading, dependence);
    Vector direction = Vector::Zero(size_);
    for (Index i = 0; i <= rank; ++i) {
      const Index column = qr.order[i < rank ? i : rank + k];
      const double share = i < rank ? -dependence[i] : 1;
      rows(k, flat[column]) = share * norms[column];
      direction[flat[column]] = share / norms[column];
    }
    const Vector size =
        penalty.expand(direction).array().abs() * (energies.array() > 0).select(energies.array().sqrt(), 1);
    involved = involved.cwiseMax(size / size.maxCoeff());
  }
  for (Index i = 0; i < involved.size(); ++i) {
    if (involved[i] > 1e-6) undetermined_.push_back(i);
  }
  return rows;
}

double QuadraticSolver::smallest_pivot() const {
  return size_ > 0 ? storage_.diagonal().head(size_).cwiseAbs2().cwiseQuotient(diagonal_).minCoeff() : 1;
}

void QuadraticSolver::invert() {
  MatrixView inverse = factor();
  invert_lower(inverse);
  variances_.resize(size_);
  covariances_.setZero(size_);
  for (Index i = 0; i < size_; ++i) {
    const auto column = inverse.col(i).tail(size_ - i);
    variances_[i] = column.squaredNorm();
    if (i > 0) covariances_[i] = column.dot(inverse.col(i - 1).tail(size_ - i));
  }
}

Vector QuadraticSolver::determination(const QuadraticPenalty& penalty) const {
  Vector shares(size_);
  for (Index i = 0; i < size_; ++i) {
    double variance = square(penalty.own[i]) * variances_[i];
    if (i > 0)
      variance += penalty.link[i] * (2 * penalty.own[i] * covariances_[i] + penalty.link[i] * variances_[i - 1]);
    shares[i] = std::clamp(1 - variance, 0.0, 1.0);
  }
  return shares;
}

double QuadraticSolver::condition() const { return size_ > 0 ? diagonal_.cwiseProduct(variances_).maxCoeff() : 1; }

Matrix QuadraticSolver::take_covariance(const QuadraticPenalty& penalty) {
  MatrixView live = factor();
  if (penalty.has_basis()) {
    // As the square of L^-1 T', so that rounding cannot make a variance negative.
    Matrix half = live.triangularView<Eigen::Lower>();
    for (const QuadraticPenalty::Block& block : penalty.blocks) {
      auto columns = half.middleCols(block.offset, block.live);
      if (block.basis.size() > 0) columns = product(columns, block.basis.transpose());
    }
    live.setZero();
    add_gram(live, half);
  } else {
    square_lower(live);
  }
  const Indices unknowns = penalty.live_unknowns();
  Matrix covariance = Matrix::Zero(penalty.unknowns, penalty.unknowns);
  for (Index j = 0; j < size_; ++j) {
    for (Index i = 0; i < size_; ++i) {
      covariance(unknowns[i], unknowns[j]) = penalty.scale[i] * penalty.scale[j] * live(i, j);
    }
  }
  return covariance;
}

}  // namespace regid
