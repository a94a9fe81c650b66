#include "regid/structures/state_space/linear_dynamics.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/matrix_equations.h"

namespace regid {
namespace {

// Integrators that the gain does not reach lie on the unit circle, within rounding.
constexpr double kOnTheCircle = 1 + 1e-7;
constexpr Index kMostPastInputs = 1024;

}  // namespace

LinearDynamics::LinearDynamics(LinearModel model) : model_(std::move(model)) {
  outputs = model_.outputs;
  for (const Index input : model_.form.ports) needed.push_back(model_.first_input + input);
  start_size = model_.form.states;
  level_size = length(model_.levels);
  if (!model_.fits_past) return;
  Index longest = 0;
  for (const Cell& cell : cells_of(model_.form, model_.origin)) longest = std::max(longest, cell.whole + 1);
  model_.fits_past = longest > 0;
  past_ages_ = std::clamp<Index>(longest, 1, std::max<Index>(kMostPastInputs / std::max<Index>(model_.inputs, 1), 1));
  if (model_.fits_past) start_size += past_ages_ * model_.inputs;
}

void LinearDynamics::evaluate(const Vector& parameters, Vector& values) const {
  values = model_.origin.size() > 0 ? model_.origin : parameters;
  for (Index k = 0; k < model_.basis.cols(); ++k) {
    if (parameters[k] != 0) values += parameters[k] * model_.basis.col(k);
  }
  if (model_.function) model_.function(Vector(values), values);
}

double LinearDynamics::predictor_radius(const Matrix& sampled) const {
  const Index n = model_.form.states;
  const Index count = length(outputs);
  return spectral_radius(sampled.topLeftCorner(n, n) -
                         product(sampled.topRightCorner(n, count), sampled.bottomLeftCorner(count, n)));
}

Matrix LinearDynamics::sample_and_stabilise(const Vector& values) const {
  Matrix sampled = sample(model_.form, values, cells_);
  if (!model_.form.stabilises || model_.simulating || !sampled.allFinite() || predictor_radius(sampled) <= kOnTheCircle)
    return sampled;
  const Index n = model_.form.states;
  const Index count = length(outputs);
  auto gain = sampled.topRightCorner(n, count);
  const Matrix covariance = model_.covariance.size() > 0 ? model_.covariance : Matrix::Identity(count, count);
  gain = stable_gain(sampled.topLeftCorner(n, n), sampled.bottomLeftCorner(count, n), gain, covariance).gain;
  return sampled;
}

bool LinearDynamics::set_parameters(const Vector& parameters) {
  const LinearForm& form = model_.form;
  const bool is_same = sampled_.size() > 0 && parameters == parameters_;
  const auto is_pinned_elsewhere = [&](Index p) {
    return !pinned_.empty() && model_.varying_delays[p] != 0 && cells_[p].whole != pinned_[p];
  };
  const Indices ports = index_range(0, length(form.ports));
  if (is_same && std::none_of(ports.begin(), ports.end(), is_pinned_elsewhere)) return is_feasible_;
  parameters_ = parameters;
  directions_ = -1;
  Vector values;
  evaluate(parameters, values);
  is_feasible_ = values.allFinite();
  if (!is_feasible_) values.setZero(form.size());
  cells_ = cells_of(form, values, model_.varying_delays);
  for (const Index p : ports) cells_[p].whole = is_pinned_elsewhere(p) ? pinned_[p] : cells_[p].whole;
  taps_ = taps_of(form, cells_);
  sampled_ = sample_and_stabilise(values);

  Vector constant = Vector::Zero(form.rows());
  if (model_.drift.size() > 0) {
    constant = sampled_.rightCols(form.outputs) * model_.drift;
    constant.tail(form.outputs) = model_.drift;
  }
  filter_.set_model(sampled_, constant, taps_, form.outputs, feeds_back());
  is_feasible_ = is_feasible_ && sampled_.allFinite();
  if (parameters.size() == 0) return is_feasible_;
  is_feasible_ = is_feasible_ && (!feeds_back() || predictor_radius(sampled_) <= kOnTheCircle);
  if (!is_feasible_ || (model_.least_radius == 0 && model_.largest_radius == kInfinity)) return is_feasible_;
  const double radius = spectral_radius(sampled_.topLeftCorner(form.states, form.states));
  is_feasible_ = model_.least_radius <= radius && radius < model_.largest_radius;
  return is_feasible_;
}

// A step in proportion to the parameter suits any units. A small parameter may also be one whose effect on some entries
// is lost in their rounding, so those take the slope of a longer step wherever that agrees with the short one.
Vector LinearDynamics::slope(Differences& differences, const Objective& objective, Index unknown) const {
  const Index i = objective.free[unknown];
  const double share = difference_share(central_);
  const double size = std::max(std::abs(parameters_[i]), model_.sizes.size() > 0 ? model_.sizes[i] : 0);
  const auto with_step = [&](double step) -> Vector {
    for (int attempt = 0; attempt < 4; ++attempt, step /= 100) {
      if (differences.step(i, step, objective.lowest(unknown), objective.highest(unknown)))
        return differences.slope(central_);
    }
    return Vector::Zero(sampled_.size());
  };
  if (size == 0) return with_step(share);
  Vector near = with_step(share * size);
  if (size > 1e-2 || model_.sizes.size() > 0) return near;
  const Vector far = with_step(share);
  const ConstSamples values(sampled_.data(), sampled_.size());
  return ((far - near).array().abs() * share * size <= 16 * kEpsilon * values.array().abs()).select(far, near);
}

void LinearDynamics::reset_directions(Index parameters) {
  const Index n = model_.form.states;
  directions_ = parameters;
  filter_.reset_directions(start_size + level_size + parameters);
  for (Index k = 0; k < level_size; ++k) {
    Vector change = Vector::Zero(sampled_.rows());
    for (Index i = 0; i < length(outputs); ++i) change[n + i] = outputs[i] == model_.levels[k] ? 1 : 0;
    for (Index tap = 0; tap < length(taps_); ++tap) {
      if (model_.first_input + taps_[tap].input == model_.levels[k]) change -= sampled_.col(n + tap);
    }
    filter_.set_constant_direction(start_size + k, change);
  }
}

void LinearDynamics::differentiate(const Objective& objective) {
  reset_directions(length(objective.free));
  const VectorFunction function = [&](const Vector& parameters, Vector& out) {
    evaluate(parameters, out);
    const Matrix sampled = sample_and_stabilise(out);
    out = ConstSamples(sampled.data(), sampled.size());
  };
  const Vector values = ConstSamples(sampled_.data(), sampled_.size());
  Differences differences(function, parameters_, values);
  for (Index k = 0; k < length(objective.free); ++k) {
    Matrix change = is_affine() ? sample(model_.form, model_.basis.col(objective.free[k]), cells_)
                                : Matrix(slope(differences, objective, k));
    change.resize(sampled_.rows(), sampled_.cols());
    filter_.set_direction(start_size + level_size + k, change);
  }
}

void LinearDynamics::restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) {
  const Index n = model_.form.states;
  if (slopes == Slopes::kStart && directions_ != 0) reset_directions(0);
  Vector centre = stretch.centre;
  for (Index k = 0; k < level_size; ++k) centre[model_.levels[k]] += levels[k];
  Matrix past = Matrix::Zero(model_.inputs, past_ages_);
  if (model_.fits_past) {
    past = Eigen::Map<const Matrix>(start.data() + n, model_.inputs, past_ages_);
  } else if (!stretch.at_rest) {
    for (const Index j : model_.form.ports)
      past(j, 0) = stretch.input(j)[stretch.rows.begin] - centre[model_.first_input + j];
  }
  const Index directions = slopes == Slopes::kNone ? 0 : start_size + level_size + directions_;
  filter_.restart(stretch, outputs, std::move(centre), start.head(n), std::move(past), model_.fits_past ? n : -1,
                  directions);
}

void LinearDynamics::bridge_gaps(Stretch& stretch, const Matrix& covariance) const {
  regid::bridge_gaps(sampled_, length(outputs), covariance, stretch);
}

}  // namespace regid
