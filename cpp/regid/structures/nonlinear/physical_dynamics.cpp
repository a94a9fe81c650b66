#include "regid/structures/nonlinear/physical_dynamics.h"

#include "regid/linalg/simd.h"

namespace regid {
namespace {

// A jump in the equations would otherwise be chased for ever.
constexpr int kMostHalvings = 10;
constexpr Index kFinest = 1024;

constexpr Index kStages = 7;
constexpr double kTimes[kStages] = {0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
constexpr double kWeights[kStages][kStages - 1] = {
    {},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}};
constexpr double kErrorWeights[kStages] = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                           -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

}  // namespace

PhysicalDynamics::PhysicalDynamics(PhysicalModel model) : model_(std::move(model)), equations_(model_.function) {
  const StateFunction& function = model_.function;
  outputs = index_range(0, function.outputs);
  needed = index_range(function.outputs, function.inputs);
  start_size = function.states;
  level_size = model_.has_levels ? function.outputs : 0;
  is_linear = false;
}

bool PhysicalDynamics::set_parameters(const Vector& parameters) {
  parameters_ = parameters;
  strained_ = 0;
  return true;
}

void PhysicalDynamics::restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) {
  const Index n = start_size;
  const Objective unknowns = slopes == Slopes::kAll ? unknowns_ : Objective{};
  equations_.prepare(parameters_, slopes == Slopes::kNone ? 0 : n + level_size + length(unknowns.free), unknowns);
  const Index lanes = equations_.width();
  stretch_ = &stretch;
  levels_ = stretch.centre.head(length(outputs));
  levels_.head(level_size) += levels;
  point_.setZero(n * (lanes + 1));
  point_.tail(n) = start;
  for (Index i = 0; i < n && lanes > 0; ++i) point_[i * lanes + i] = 1;
  trial_.resize(point_.size());
  stages_.resize(point_.size(), kStages);
  results_.resize(length(outputs) * (lanes + 1));
  peaks_ = start.cwiseAbs();
  halvings_ = 0;
  for (Vector* inputs : {&inputs_, &next_inputs_, &between_}) inputs->setZero(model_.function.inputs);
}

// A missing input keeps the value that it had.
void PhysicalDynamics::load_inputs(Index row, Vector& inputs) const {
  for (Index j = 0; j < inputs.size(); ++j) {
    const double value = stretch_->input(j)[std::min(row, stretch_->rows.end - 1)];
    inputs[j] = std::isnan(value) ? inputs_[j] : value;
  }
}

// One step into `trial_`, in shares of the sample time, given its first stage. Returns its error over the tolerance.
double PhysicalDynamics::attempt(double begin, double length) {
  const Index n = start_size;
  const Index size = point_.size();
  const double h = length * model_.dt;
  const double* stages = stages_.data();
  simd::unroll<kStages - 1>([&](Index before) {
    const Index s = before + 1;
    for (Index k = 0; k < size - n; k += simd::kWidth) {
      simd::Packet sum = simd::load(&point_[k]);
      for (Index j = 0; j < s; ++j)
        sum = simd::multiply_add(simd::broadcast(h * kWeights[s][j]), simd::load(stages + j * size + k), sum);
      simd::store(&trial_[k], sum);
    }
    for (Index k = size - n; k < size; ++k) {
      double sum = point_[k];
      for (Index j = 0; j < s; ++j) sum += h * kWeights[s][j] * stages[j * size + k];
      trial_[k] = sum;
    }
    if (model_.linear_hold) between_ = inputs_ + (begin + kTimes[s] * length) * (next_inputs_ - inputs_);
    equations_.rates(trial_.data(), (model_.linear_hold ? between_ : inputs_).data(), &stages_(0, s));
  });
  double worst = 0;
  for (Index i = 0, k = size - n; i < n; ++i, ++k) {
    double error = 0;
    for (Index j = 0; j < kStages; ++j) error += kErrorWeights[j] * stages[j * size + k];
    if (!std::isfinite(error)) return kInfinity;
    worst = std::max(worst, std::abs(h * error) / (std::max(peaks_[i], std::abs(trial_[k])) + kTiny));
  }
  return worst / model_.tolerance;
}

void PhysicalDynamics::integrate() {
  equations_.rates(point_.data(), inputs_.data(), stages_.data());
  for (Index done = 0; done < kFinest;) {
    const Index span = kFinest / static_cast<Index>(1U << static_cast<unsigned>(halvings_));
    const double error = attempt(real(done) / kFinest, real(span) / kFinest);
    if (error > 1 && halvings_ < kMostHalvings) {
      ++halvings_;
      continue;
    }
    if (error == kInfinity) {
      point_.setConstant(kNaN);
      return;
    }
    strained_ += error * model_.tolerance > 1e-2 ? 1 : 0;
    point_.swap(trial_);
    peaks_ = peaks_.cwiseMax(point_.tail(start_size).cwiseAbs());
    done += span;
    if (done < kFinest) stages_.col(0) = stages_.col(kStages - 1);
    // A step twice as long has 32 times the error.
    if (error < 1.0 / 40 && halvings_ > 0 && done % (2 * span) == 0) --halvings_;
  }
}

void PhysicalDynamics::run(Span rows, Matrix& predictions, Matrix& slopes) {
  const Index count = length(outputs);
  const Index lanes = equations_.width();
  for (Index t = 0; t < rows.size(); ++t) {
    if (std::isnan(point_[point_.size() - 1])) {
      predictions.col(t).setConstant(kNaN);
      continue;
    }
    load_inputs(rows.begin + t, inputs_);
    equations_.outputs(point_.data(), inputs_.data(), results_.data());
    for (Index i = 0; i < count; ++i) {
      predictions(i, t) = results_[count * lanes + i] + levels_[i];
      if (lanes == 0) continue;
      slopes.col(t * count + i).head(lanes) = results_.segment(i * lanes, lanes);
      if (level_size > 0) slopes(start_size + i, t * count + i) = 1;
    }
    if (rows.begin + t + 1 == stretch_->rows.end) return;
    if (model_.linear_hold) load_inputs(rows.begin + t + 1, next_inputs_);
    if (model_.dt > 0) {
      integrate();
    } else {
      equations_.rates(point_.data(), inputs_.data(), trial_.data());
      point_.swap(trial_);
    }
  }
}

PhysicalSystem::PhysicalSystem(PhysicalModel model, Vector parameters, Vector point)
    : model_(std::move(model)), parameters_(std::move(parameters)) {
  outputs = model_.function.outputs;
  inputs = model_.function.inputs;
  operating_point = std::move(point);
}

std::unique_ptr<Dynamics> PhysicalSystem::dynamics(bool /*simulating*/, bool levels) const {
  PhysicalModel model = model_;
  model.has_levels = levels;
  auto dynamics = std::make_unique<PhysicalDynamics>(std::move(model));
  dynamics->set_parameters(parameters_);
  return dynamics;
}

}  // namespace regid
