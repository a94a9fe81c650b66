#include "regid/structures/nonlinear/state_equations.h"

#include "regid/linalg/simd.h"

namespace regid {
namespace {

void copy_lanes(const double* from, Index lanes, double* to) {
  for (Index k = 0; k < lanes; k += simd::kWidth) simd::store(to + k, simd::load(from + k));
}

}  // namespace

StateEquations::StateEquations(StateFunction function)
    : function_(std::move(function)),
      graph_(function_.graph
                 ? *function_.graph
                 : Graph(function_.parameters + function_.states + function_.inputs, {}, Eigen::MatrixXi(0, 4), {})),
      tape_(graph_),
      peaks_(Vector::Zero(function_.states)) {
  if (!function_.graph) return;
  const Index all = function_.states + function_.outputs;
  still_ = graph_.needed({0, all}, function_.parameters, false);
  moving_[0] = graph_.needed({0, function_.states}, function_.parameters, true);
  moving_[1] = graph_.needed({function_.states, all}, function_.parameters, true);
}

void StateEquations::prepare(const Vector& parameters, Index directions, const Objective& unknowns) {
  unknowns_ = unknowns;
  tape_.set_directions(directions);
  for (Index k = 0; k < parameters.size(); ++k) tape_.value(k) = parameters[k];
  for (Index k = 0; k < length(unknowns.free); ++k)
    tape_.slopes(unknowns.free[k])[directions - length(unknowns.free) + k] = 1;
  tape_.run(still_);
}

void StateEquations::evaluate(const double* point, const double* inputs, bool of_outputs, double* out) {
  const Index n = function_.states;
  const Index first = function_.parameters;
  const Index lanes = width();
  for (Index i = 0; i < n; ++i) tape_.value(first + i) = point[n * lanes + i];
  for (Index j = 0; j < function_.inputs; ++j) tape_.value(first + n + j) = inputs[j];
  copy_lanes(point, n * lanes, tape_.slopes(first));
  const Span wanted = of_outputs ? Span{n, n + function_.outputs} : Span{0, n};
  if (!function_.graph) {
    evaluate_code(wanted, out);
    return;
  }
  tape_.run(moving_[of_outputs ? 1 : 0]);
  for (Index k = 0; k < wanted.size(); ++k) {
    const Index slot = graph_.results[wanted.begin + k];
    out[wanted.size() * lanes + k] = tape_.value(slot);
    copy_lanes(tape_.slopes(slot), lanes, out + k * lanes);
  }
}

void StateEquations::evaluate_code(Span wanted, double* out) {
  const Index first = function_.parameters;
  const Vector arguments = ConstSamples(&tape_.value(0), graph_.arguments);
  Vector values;
  function_.code(arguments, values);
  Samples(out + wanted.size() * width(), wanted.size()) = values.segment(wanted.begin, wanted.size());
  if (arguments.allFinite()) peaks_ = peaks_.cwiseMax(arguments.segment(first, function_.states).cwiseAbs());
  if (width() == 0) return;
  Eigen::Map<Matrix> slopes(out, width(), wanted.size());
  slopes.setZero();
  Differences differences(function_.code, arguments, values);
  const auto add = [&](Index argument, double size, double lower, double upper) {
    if (!differences.step(argument, difference_share(false) * (size > 0 ? size : 1), lower, upper)) return;
    slopes += ConstSamples(tape_.slopes(argument), width()) *
              differences.slope(false).segment(wanted.begin, wanted.size()).transpose();
  };
  for (Index k = 0; k < length(unknowns_.free); ++k)
    add(unknowns_.free[k], std::abs(arguments[unknowns_.free[k]]), unknowns_.lowest(k), unknowns_.highest(k));
  for (Index i = 0; i < function_.states; ++i)
    add(first + i, std::max(std::abs(arguments[first + i]), 1e-2 * peaks_[i]), -kInfinity, kInfinity);
}

}  // namespace regid
