#include "regid/prior/estimate.h"

#include "regid/prior/kernels.h"
#include "regid/prior/tuning.h"

namespace regid {
namespace {

constexpr double kRoughTolerance = 0.3;

// A root takes rows * unknowns^2 operations. Only an unpenalized solve needs one at any price.
constexpr double kMostWorkForRoot = 1e10;

// Whether rounding in the Gram matrix is negligible, in itself or beside the statistical error of the estimate.
bool gram_suffices(const NormalEquations& equations, const QuadraticSolver& solver, bool penalized) {
  const double error = solver.condition() * kEpsilon;
  const double share = solver.misfit() / equations.energy();
  const bool accurate = error < 1e-11 || (error < 1e-6 && !(share < error * kEpsilon * 1e7 * equations.rows));
  if (equations.rows * square(real(equations.unknowns())) > kMostWorkForRoot) return accurate || penalized;
  return accurate && !(share < 1e-10);  // else the misfit, and with it the noise variance, is lost in rounding
}

std::optional<Estimate> solve(const NormalEquations& equations, const Terms& terms, Monitor& monitor,
                              const Vector* at) {
  check_rows(equations.rows, terms);
  Estimate estimate;
  estimate.prior = terms.prior;
  Evidence evidence(equations);
  if (!tune(evidence, estimate.prior, monitor)) return std::nullopt;
  if (terms.prior.kinds.size() > 1) drop_idle_blocks(evidence, estimate.prior);
  const double criterion = evidence.evaluate(estimate.prior, Evidence::kExact);
  if (!std::isfinite(criterion)) return std::nullopt;

  QuadraticSolver& solver = evidence.solver();
  const QuadraticPenalty& penalty = evidence.penalty();
  solver.invert();
  if (!equations.has_root() && !gram_suffices(equations, solver, terms.penalized)) return std::nullopt;

  estimate.free = terms.free;
  estimate.parameters = at != nullptr ? *at : terms.anchor;
  if (at == nullptr) estimate.parameters(listed(terms.free)) += penalty.expand(solver.coordinates());
  estimate.prior.noise_variance = evidence.noise_variance();
  estimate.rows = equations.rows;
  estimate.effective_parameters = solver.determination(penalty).sum() - real(solver.nullity());
  estimate.penalty = penalty.innovations(solver.coordinates()).squaredNorm();
  estimate.set_loss(std::max(solver.misfit() - estimate.penalty, 0.0));
  if (terms.penalized) estimate.log_evidence = -criterion / 2;
  for (const Index unknown : solver.undetermined()) estimate.undetermined.push_back(terms.free[unknown]);
  // A scale that was tuned on regressors without energy says nothing, whatever its value.
  for (const PriorBlock& block : terms.prior.blocks) {
    const bool blind = equations.gram.diagonal().segment(block.first, block.size()).isZero(0);
    for (Index i = 0; i < block.size() && blind && !block.limits[kScale].fixed(); ++i) {
      estimate.undetermined.push_back(terms.free[block.first + i]);
    }
  }
  estimate.covariance = solver.take_covariance(penalty);
  return estimate;
}

}  // namespace

void check_rows(double rows, const Terms& terms) {
  Index flat = 0;
  for (const PriorBlock& block : terms.prior.blocks) flat += (block.entries.array() == 0).count();
  const Index needed = std::max<Index>(terms.penalized ? flat + 1 : flat, 1);
  if (rows < real(needed)) throw TooFewRows{static_cast<Index>(rows), needed};
}

void Estimate::set_loss(double sum_of_squares) {
  loss = sum_of_squares;
  const double freedom = rows - effective_parameters;
  noise_variance = freedom > 1e-6 ? loss / freedom : kInfinity;
}

void reduce_to_unknowns(NormalEquations& equations, const Terms& terms, const Vector& origin) {
  equations.shift(terms.anchor - origin);
  if (length(terms.free) == terms.parameter_count()) return;
  Indices columns = terms.free;
  columns.push_back(terms.parameter_count());
  equations = equations.select(columns);
}

Estimate estimate_linear(const EquationSource& source, const Terms& terms, Monitor& monitor, const Vector* at) {
  std::optional<Estimate> estimate = solve(source(Precision::kGram), terms, monitor, at);
  if (!estimate) estimate = solve(source(Precision::kRoot), terms, monitor, at);
  if (!estimate || !estimate->parameters.allFinite()) throw NotFinite{};
  return std::move(*estimate);
}

Estimate estimate_roughly(const EquationSource& source, const Terms& terms, Monitor& monitor) {
  for (const Precision precision : {Precision::kGram, Precision::kRoot}) {
    const NormalEquations equations = source(precision);
    check_rows(equations.rows, terms);
    Estimate estimate;
    estimate.prior = terms.prior;
    estimate.prior.kinds.clear();
    Evidence evidence(equations);
    if (!tune(evidence, estimate.prior, monitor, kRoughTolerance)) continue;
    estimate.log_evidence = -evidence.evaluate(estimate.prior, Evidence::kWhileTuning) / 2;
    if (!std::isfinite(estimate.log_evidence)) continue;
    if (equations.rows < real(2 * equations.unknowns())) {
      evidence.solver().invert();
      estimate.effective_parameters = evidence.solver().determination(evidence.penalty()).sum();
    }
    estimate.prior.kinds = terms.prior.kinds;
    estimate.prior.noise_variance = evidence.noise_variance();
    estimate.parameters = terms.anchor;
    estimate.parameters(listed(terms.free)) += evidence.penalty().expand(evidence.solver().coordinates());
    return estimate;
  }
  throw NotFinite{};
}

}  // namespace regid
