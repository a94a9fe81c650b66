#include "regid/prior/iterative_estimate.h"

#include "regid/prior/tuning.h"

namespace regid {
namespace {

constexpr int kMostRounds = 50;
constexpr double kSettled = 1e-5;      // the rounds end when a search gains less than this many noise variances
constexpr int kRoundsOfSelection = 5;  // a support can flip between two linearizations for ever
constexpr double kTightening = 32;

NormalEquations linearized_in_unknowns(Problem& problem, const Vector& parameters, const Terms& terms,
                                       Precision precision) {
  NormalEquations equations = problem.linearize(precision);
  reduce_to_unknowns(equations, terms, parameters);
  return equations;
}

Point descend_in_rounds(Problem& problem, Point point, Terms& terms, Objective& objective, const Limits& limits,
                        double rows, Monitor& monitor) {
  Limits own = limits;
  for (int round = 0;; ++round) {
    terms.chooses_l1 = terms.chooses_l1 && round < kRoundsOfSelection;
    if (round == 0 || needs_search(terms.prior) || terms.chooses_l1)
      tune_penalty(problem, point, terms, objective, monitor, 0.1);
    const double before = point.objective;
    own.max_iterations = std::min(limits.steps_per_round, limits.max_iterations - point.iterations);
    point = levenberg_marquardt(problem, objective, std::move(point), own, monitor);
    own.first_damping = std::clamp(point.damping, 1e-12, limits.first_damping);
    const double gain = (before - point.objective) / (point.loss / rows);
    if (point.stop == Stop::kCallback) return point;
    if (round > 0 && !(gain > limits.least_gain) && !(before - point.objective > 0.01 * before)) {
      point.stop =
          point.stop == Stop::kIterationLimit || point.stop == Stop::kStalled ? Stop::kInsignificant : point.stop;
      return point;
    }
    if (point.iterations >= limits.max_iterations || round >= limits.max_iterations) return point;
    if (!problem.reweight()) continue;
    point.loss = problem.loss();
    point.objective = point.loss + objective.penalty(point.parameters);
  }
}

// Searches, retunes and reweights in turn, until a search finds nothing more to gain.
Point settle(Problem& problem, const Vector& start, Terms& terms, Objective& objective, const Limits& limits,
             Monitor& monitor) {
  problem.forget();
  Point point = move_to(problem, objective, terms.with_fixed(start));
  if (!std::isfinite(point.objective)) throw BadStart{};
  const double rows = problem.linearize(Precision::kGram).rows;
  check_rows(rows, terms);
  if (limits.steps_per_round > 0)
    return descend_in_rounds(problem, std::move(point), terms, objective, limits, rows, monitor);
  for (int round = 0;; ++round) {
    terms.chooses_l1 = terms.chooses_l1 && round < kRoundsOfSelection;
    const bool tunes = needs_search(terms.prior) || terms.chooses_l1;
    if (round == 0 || tunes) tune_penalty(problem, point, terms, objective, monitor, 1e-4);
    const double before = point.objective;
    point = levenberg_marquardt(problem, objective, std::move(point), limits, monitor);
    const bool settled =
        round > 0 && before - point.objective <= kSettled * point.loss / rows + 2 * limits.tolerance * before;
    if (settled || point.stop == Stop::kCallback || point.stop == Stop::kIterationLimit || round == kMostRounds)
      return point;
    if (problem.reweight()) {
      point.loss = problem.loss();
      point.objective = point.loss + objective.penalty(point.parameters);
    } else if (!tunes) {
      return point;
    }
  }
}

Estimate settled_estimate(Problem& problem, const Vector& start, Terms& terms, const Limits& limits, Monitor& monitor) {
  Objective objective = plain_objective(terms);
  const Point point = settle(problem, start, terms, objective, limits, monitor);
  const Terms final_terms = frozen(terms);
  const auto source = [&](Precision precision) {
    return linearized_in_unknowns(problem, point.parameters, terms, precision);
  };
  Estimate estimate = estimate_linear(source, final_terms, monitor, &point.parameters);
  estimate.prior.noise_variance = terms.prior.noise_variance;
  estimate.penalty = objective.penalty(point.parameters);
  estimate.set_loss(point.loss);
  estimate.noise_variance = problem.robust_variance(estimate.noise_variance);
  estimate.duality_gap = kNaN;  // that of the linearization says nothing of the problem
  estimate.iterations = point.iterations;
  estimate.stop = point.stop;
  return estimate;
}

// The same parameters and bounds under a ridge penalty that tunes itself, in place of the terms' own.
Terms ridge_pilot(Terms terms) {
  terms.prior = {};
  terms.prior.blocks.emplace_back().entries = (terms.l1_weights.array() > 0).select(terms.units.cwiseAbs2(), 0);
  terms.penalized = true;
  terms.chooses_l1 = false;
  terms.l1.resize(0);
  return terms;
}

}  // namespace

Objective plain_objective(const Terms& terms) {
  return {terms.free, terms.lower, terms.upper, {}, terms.anchor(listed(terms.free)), terms.l1};
}

void tune_penalty(Problem& problem, Point& point, Terms& terms, Objective& objective, Monitor& monitor,
                  double tolerance) {
  if (!terms.penalized && !terms.chooses_l1) return;
  const auto source = [&](Precision precision) {
    return linearized_in_unknowns(problem, point.parameters, terms, precision);
  };
  objective.rows = tune_terms(source, terms, monitor, tolerance);
  objective.l1 = terms.l1;
  point.objective = point.loss + objective.penalty(point.parameters);
}

// A flexible model has sharp minima that fit the noise, and a prior that is tuned in one of them stays there. A much
// tighter prior smooths them away. So the rounds start again from its minimum, and the evidence decides.
Estimate estimate_iterative(Problem& problem, const Vector& start, Terms terms, const Limits& limits,
                            Monitor& monitor) {
  if (terms.chooses_l1) {
    // Terms are selected on a linearization, which must not be that of a sharp minimum either.
    const Estimate pilot = estimate_iterative(problem, start, ridge_pilot(terms), limits, monitor);
    return settled_estimate(problem, pilot.parameters, terms, limits, monitor);
  }
  Estimate first = settled_estimate(problem, start, terms, limits, monitor);
  const bool prior_matters = first.effective_parameters < real(length(terms.free)) - 1;
  if (!needs_search(terms.prior) || !prior_matters || terms.is_sparse() || first.stop == Stop::kCallback ||
      limits.steps_per_round > 0)
    return first;

  Terms again = terms;
  Terms tight = frozen(terms, kTightening);
  Objective objective = plain_objective(terms);
  Limits rough = limits;
  rough.exploring = true;
  rough.tolerance = 0.1 / first.rows;
  const Vector smoothed = settle(problem, first.parameters, tight, objective, rough, monitor).parameters;
  Estimate second = settled_estimate(problem, smoothed, again, limits, monitor);
  if (second.log_evidence < first.log_evidence - 1e-3)
    second = settled_estimate(problem, first.parameters, terms, limits, monitor);
  second.iterations += first.iterations;
  return second;
}

}  // namespace regid
