#include "regid/structures/state_space/state_system.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/filters.h"

namespace regid {
namespace {

// C A^k x for k = 0, 1, ..., as (count, outputs).
Matrix free_response(const Matrix& sampled, Index outputs, Vector x, Index count) {
  const Index n = x.size();
  Matrix response(count, outputs);
  Vector next(n + outputs);
  for (Index t = 0; t < count; ++t) {
    next.noalias() = sampled.leftCols(n) * x;
    response.row(t) = next.tail(outputs);
    x = next.head(n);
  }
  return response;
}

}  // namespace

StateSystem::StateSystem(LinearForm form, Vector values, Vector point, Vector drift, Matrix covariance) {
  outputs = form.outputs;
  inputs = point.size() - outputs;
  operating_point = std::move(point);
  noise_covariance = model_.covariance = std::move(covariance);
  model_.form = std::move(form);
  model_.origin = std::move(values);
  model_.outputs = index_range(0, outputs);
  model_.first_input = outputs;
  model_.inputs = inputs;
  model_.drift = std::move(drift);
  model_.fits_past = true;
}

std::unique_ptr<Dynamics> StateSystem::dynamics(bool simulating, bool levels) const {
  LinearModel model = model_;
  model.simulating = simulating;
  if (levels) model.levels = model.outputs;
  auto dynamics = std::make_unique<LinearDynamics>(std::move(model));
  dynamics->set_parameters({});
  return dynamics;
}

// The states that the latest drives reach come first, by Arnoldi's process. Then come the other states, and the past
// inputs from the oldest on, since those act first.
Matrix StateSystem::start_directions(const Dynamics& dynamics) const {
  const Matrix& sampled = static_cast<const LinearDynamics&>(dynamics).sampled();
  const Index n = model_.form.states;
  const Index size = dynamics.start_size;
  Matrix a = sampled.topLeftCorner(n, n);
  const Vector scales = a.allFinite() ? balance(a) : Vector::Ones(n);
  Matrix basis = Matrix::Zero(size, size);
  Index count = 0;
  const auto add = [&](Vector direction) {
    const double length = direction.norm();
    for (Index k = 0; k < 2 * count; ++k)
      direction -= basis.col(k % count).head(n).dot(direction) * basis.col(k % count).head(n);
    if (count < n && direction.norm() > 1e-6 * length) basis.col(count++).head(n) = direction.normalized();
  };
  for (Index j = n; j < sampled.cols(); ++j) add(sampled.col(j).head(n).cwiseQuotient(scales));
  for (Index k = 0; k < count && count < n; ++k) add(a * basis.col(k).head(n));
  for (Index k = 0; k < n && count < n; ++k) add(Vector::Unit(n, k));
  basis.topRows(n).array().colwise() *= scales.array();
  for (Index k = n; k < size; ++k) basis(size + n - 1 - k, k) = 1;
  return basis;
}

// A k-step prediction lacks what the last k - 1 errors have added to the state.
void StateSystem::look_ahead(Dynamics& dynamics, const Stretch& stretch, Index horizon, MatrixView predictions) const {
  const Index n = model_.form.states;
  const Index rows = predictions.rows();
  const Index taps = std::min(horizon, rows);
  const Matrix& system = static_cast<const LinearDynamics&>(dynamics).sampled();
  const Matrix gain = system.topRightCorner(n, outputs);
  const bool varies = stretch.gains.size() > 0;
  Matrix pushes = Matrix::Zero(taps + rows, varies ? n : outputs);
  for (Index i = 0; i < outputs; ++i) {
    const double* y = stretch.experiment->channel(i) + stretch.rows.begin;
    for (Index t = 0; t < rows; ++t) {
      const double error = y[t] - predictions(t, i);
      if (std::isnan(y[t])) continue;
      if (varies) {
        pushes.row(taps + t) += error * (gain.col(i) + stretch.gains.col(t).segment(i * n, n));
      } else {
        pushes(taps + t, i) = error;
      }
    }
  }
  for (Index source = 0; source < pushes.cols(); ++source) {
    const Matrix response =
        free_response(system, outputs, varies ? Vector(Vector::Unit(n, source)) : gain.col(source), taps - 1);
    for (Index i = 0; i < outputs; ++i) {
      const double negligible = 1e-17 * response.col(i).lpNorm<Eigen::Infinity>();
      Index count = taps - 1;
      while (count > 0 && std::abs(response(count - 1, i)) <= negligible) --count;
      double* out = predictions.col(i).data();
      if (count > 0) convolve(response.col(i).data(), count, -1, &pushes(taps - 1, source), out, out, rows);
    }
  }
}

Matrix StateSystem::noise_response(Index output, Index samples) const {
  const Matrix system = static_cast<const LinearDynamics&>(*dynamics(false, false)).sampled();
  Matrix response(samples, outputs);
  response.row(0) = Vector::Unit(outputs, output);
  response.bottomRows(samples - 1) = free_response(
      system, outputs, system.col(system.cols() - outputs + output).head(model_.form.states), samples - 1);
  return response;
}

}  // namespace regid
