#include "regid/structures/state_space/subspace.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/matrix_equations.h"
#include "regid/prior/estimate.h"
#include "regid/structures/lagged_regression.h"

namespace regid {
namespace {

constexpr Index kUsualPast = 24;
constexpr Index kUsualFuture = 12;
constexpr Index kUsualColumns = 200;  // of the past; with many channels, fewer lags say as much
constexpr double kRowsPerColumn = 3;
constexpr double kRidge = 1e-13;  // beside signals of unit size, for those without noise

// matrix <- lower^-1 matrix, or its transpose's.
Matrix divided(const ConstMatrixView& lower, Matrix matrix, bool transposed = false) {
  for (Index j = 0; j < matrix.cols(); ++j) (transposed ? solve_lower_transposed : solve_lower)(lower, matrix.col(j));
  return matrix;
}

Matrix picked(const Matrix& gram, const Indices& rows, const Indices& columns) {
  return gram(listed(rows), listed(columns));
}

}  // namespace

Subspace::Subspace(const Record& record, const Frame& frame, const SubspaceOptions& options, Monitor& monitor)
    : outputs_(record.outputs), inputs_(record.inputs), feedthrough_(options.feedthrough), units_(record.channels()) {
  const Index channels = record.channels();
  for (Index c = 0; c < channels; ++c) units_[c] = record.unit(c);
  const Index least = std::max<Index>((options.order + outputs_ - 1) / outputs_, 1);
  const Index least_past = options.past > 0 ? options.past : least;
  const Index least_future = options.future > 0 ? options.future : least + 1;
  past_ = options.past > 0 ? options.past : std::max(std::min(kUsualPast, kUsualColumns / channels), 2 * least);
  const auto future_for = [&](Index past) {
    return options.future > 0 ? options.future
                              : std::max(std::min(past, std::max(kUsualFuture, 2 * least)), least_future);
  };
  const auto columns_for = [&](Index past) { return real(past * channels + future_for(past) * inputs_ + outputs_); };

  // Gaps and short experiments leave few rows to a long window.
  const auto room = [&](Index past) {
    return real(record.samples() - (past + future_for(past)) * length(record.experiments));
  };
  while (past_ > least_past && room(past_) < kRowsPerColumn * columns_for(past_)) --past_;
  for (;; past_ = std::max(least_past, 2 * past_ / 3)) {
    sum(record, frame, past_ + future_for(past_), monitor);
    if (past_ == least_past || rows_ >= std::max(kRowsPerColumn * columns_for(past_), room(past_) / 4) - 2) break;
  }
  const double needed = columns_for(past_) + 1;
  if (rows_ < needed) throw TooFewRows{static_cast<Index>(rows_), static_cast<Index>(needed)};

  if (options.past == 0) past_ = std::min(past_, std::max({arx_order(past_) * 3 / 2, 2 * least, least + 2}));
  future_ = future_for(past_);
  if (frame.start != Start::kRest && real((window_ - past_ - future_) * length(record.experiments)) > 0.02 * rows_) {
    sum(record, frame, past_ + future_, monitor);
  }
}

void Subspace::sum(const Record& record, const Frame& frame, Index window, Monitor& monitor) {
  window_ = window;
  const LaggedRegression regression(record, frame, std::vector<Lags>(record.channels(), {0, window}));
  NormalEquations equations = regression.sums(Precision::kGram, monitor).equations;
  rows_ = equations.rows;
  Vector factors(equations.gram.rows());
  for (Index c = 0; c < record.channels(); ++c) factors.segment(c * window, window).setConstant(1 / units_[c]);
  equations.scale_columns(factors / std::sqrt(std::max(rows_, 1.0)));
  gram_ = std::move(equations.gram);
}

// The present is the oldest time that leaves room for the whole past, so that lag 0 lies in the future.
void Subspace::append(Indices& columns, Index time, Index first, Index count) const {
  for (Index c = first; c < first + count; ++c) columns.push_back(c * window_ + std::max<Index>(future_, 1) - 1 - time);
}

Indices Subspace::past_columns(Index present, Index past) const {
  Indices columns;
  for (Index age = 1; age <= past; ++age) append(columns, present - age, 0, outputs_ + inputs_);
  return columns;
}

Matrix Subspace::factor(const Indices& columns) const {
  for (int attempt = 0; attempt < 6; ++attempt) {
    Matrix lower = picked(gram_, columns, columns);
    lower.diagonal().array() += kRidge * std::pow(30, attempt) * std::max(lower.diagonal().maxCoeff(), 1.0);
    if (cholesky(lower)) return lower.triangularView<Eigen::Lower>();
  }
  throw NotFinite{};
}

// Of the present inputs if they feed through, the past, and the present outputs.
Matrix Subspace::arx_factor(Index past) const {
  Indices columns = past_columns(0, past);
  Indices present;
  if (feedthrough_) append(present, 0, outputs_, inputs_);
  columns.insert(columns.begin(), present.begin(), present.end());
  append(columns, 0, 0, outputs_);
  return factor(columns);
}

// By Akaike's criterion, corrected for few rows.
Index Subspace::arx_order(Index most) const {
  const Index channels = outputs_ + inputs_;
  const Matrix lower = arx_factor(most);
  const auto explained = lower.bottomRows(outputs_);
  Matrix covariance = Matrix::Zero(outputs_, outputs_);
  add_gram(covariance, explained.rightCols(outputs_).transpose());
  Index best = most;
  double least = kInfinity;
  for (Index order = most, end = lower.cols() - outputs_; order > 0; --order, end -= channels) {
    Matrix root = covariance;
    const double freedom = std::max(rows_ - real(end + outputs_ + 1), 1.0);
    const double criterion =
        cholesky(root) ? root.diagonal().array().log().sum() + real(end * outputs_) / freedom : kInfinity;
    if (criterion <= least) {
      least = criterion;
      best = order;
    }
    add_gram(covariance, explained.middleCols(end - channels, channels).transpose());
  }
  return best;
}

// Canonical variates of the past and the future outputs, both apart from the future inputs.
Subspace::States Subspace::by_projection() const {
  Indices columns;
  for (Index time = 0; time < future_; ++time) append(columns, time, outputs_, inputs_);
  const Index first = length(columns);
  for (const Index column : past_columns(0, past_)) columns.push_back(column);
  const Index count = length(columns) - first;
  for (Index time = 0; time < future_; ++time) append(columns, time, 0, outputs_);
  const Index ahead = future_ * outputs_;
  const Matrix lower = factor(columns);
  return {{},
          divided(lower.bottomRightCorner(ahead, ahead), lower.block(first + count, first, ahead, count)),
          lower.block(first, first, count, count)};
}

// What the past adds to each future output through the predictor is a block Hankel matrix of its coefficients.
Subspace::States Subspace::by_predictor() const {
  const Index channels = outputs_ + inputs_;
  const Index count = past_ * channels;
  const Matrix lower = arx_factor(past_);
  const Index known = lower.rows() - outputs_;
  const Matrix whitened = divided(lower.bottomRightCorner(outputs_, outputs_), lower.bottomLeftCorner(outputs_, known));
  const Matrix coefficients =
      divided(lower.topLeftCorner(known, known), whitened.transpose(), true).bottomRows(count).transpose();
  Matrix hankel = Matrix::Zero(future_ * outputs_, count);
  for (Index time = 0; time < std::min(future_, past_); ++time) {
    hankel.block(time * outputs_, 0, outputs_, count - time * channels) =
        coefficients.rightCols(count - time * channels);
  }
  Matrix root = lower.block(known - count, known - count, count, count);
  return {{}, product_with_lower(hankel, root), root};
}

const Subspace::States& Subspace::states(bool feedback) {
  States& found = states_[feedback ? 1 : 0];
  if (found.singular_values.size() > 0) return found;
  found = feedback ? by_predictor() : by_projection();
  Matrix outer = Matrix::Zero(found.directions.rows(), found.directions.rows());
  add_gram(outer, found.directions.transpose());
  const SymmetricEigen eigen = symmetric_eigen(outer);
  const Index count = std::min(outer.rows(), found.directions.cols());
  found.singular_values = eigen.values.head(count).cwiseMax(0).cwiseSqrt();
  found.directions = transposed_product(eigen.vectors.leftCols(count), found.directions);
  return found;
}

Subspace::Model Subspace::model(Index order, bool feedback) {
  const States& found = states(feedback);
  const Index n = order;
  const Index count = found.past_root.rows();
  if (n > found.singular_values.size()) throw TooFewRows{found.singular_values.size(), n};
  Matrix directions = found.directions.topRows(n).transpose();
  for (Index k = 0; k < n; ++k) directions.col(k).normalize();
  const Matrix weights = divided(found.past_root, std::move(directions), true);

  // The Gram matrix of [x, u, next x, y], from that of the present and the past.
  const Index channels = outputs_ + inputs_;
  const Indices columns = past_columns(1, past_ + 1);
  Matrix map = Matrix::Zero(count + channels, 2 * n + channels);
  map.bottomLeftCorner(count, n) = weights;
  map.block(outputs_, n, inputs_, inputs_).setIdentity();
  map.block(0, n + inputs_, count, n) = weights;
  map.topRightCorner(outputs_, outputs_).setIdentity();
  const Matrix gram = transposed_product(map, product(picked(gram_, columns, columns), map));

  // Under feedback the input carries the present noise. So the next state is regressed on the output too, and the
  // output's own regression is put in its place.
  const Index driven = n + inputs_;
  Model model{Matrix::Zero(n + outputs_, driven + outputs_), {}};
  const auto regress = [&](const Indices& targets, const Indices& regressors) -> Matrix {
    Matrix normal = picked(gram, regressors, regressors);
    normal.diagonal().array() += kRidge * (1 + normal.diagonal().array());
    return solve_square(normal, picked(gram, regressors, targets)).transpose();
  };
  const Indices measured = index_range(driven + n, outputs_);
  Indices known = index_range(0, driven);
  model.system.bottomLeftCorner(outputs_, feedthrough_ ? driven : n) =
      regress(measured, feedthrough_ ? known : index_range(0, n));
  known.insert(known.end(), measured.begin(), measured.end());
  const Matrix predictor = regress(index_range(driven, n), known);
  model.system.topLeftCorner(n, driven) =
      predictor.leftCols(driven) +
      product(predictor.rightCols(outputs_), model.system.bottomLeftCorner(outputs_, driven));
  Matrix residuals(gram.rows(), n + outputs_);
  residuals << -model.system.leftCols(driven).transpose(), Matrix::Identity(n + outputs_, n + outputs_);
  Matrix noise = transposed_product(residuals, product(gram, residuals));
  noise.diagonal().array() += 100 * kRidge * (1 + gram.diagonal().tail(n + outputs_).array());
  const KalmanGain kalman =
      kalman_gain(model.system.topLeftCorner(n, n), model.system.bottomLeftCorner(outputs_, n), noise);
  model.system.topRightCorner(n, outputs_) = kalman.gain;

  const auto output_units = units_.head(outputs_).asDiagonal();
  model.system.bottomRows(outputs_) = output_units * model.system.bottomRows(outputs_);
  model.system.middleCols(n, inputs_) *= units_.tail(inputs_).cwiseInverse().asDiagonal();
  model.system.rightCols(outputs_) *= units_.head(outputs_).cwiseInverse().asDiagonal();
  model.covariance = output_units * kalman.covariance * output_units;
  if (!model.system.allFinite()) throw NotFinite{};
  return model;
}

}  // namespace regid
