#include "regid/structures/polynomial/iterative_fit.h"

#include "regid/prior/iterative_estimate.h"
#include "regid/structures/polynomial/polynomial_starts.h"

namespace regid {
namespace {

// Starts are compared on about this many rows, or on more if that proves too few.
constexpr Index kExploredRows = 1536;
constexpr Index kRowsPerParameter = 100;

Index rows_in(const std::vector<Piece>& pieces) {
  Index rows = 0;
  for (const Piece& piece : pieces) rows += piece.rows.size();
  return rows;
}

class IterativeFit {
 public:
  IterativeFit(const FitTask& task, const Group& group, const Terms& terms, bool simulating)
      : task_(task),
        group_(group),
        terms_(terms),
        simulating_(simulating),
        plan_(plan_start(task, group.outputs, simulating)) {
    limits_.max_iterations = task.options.max_iterations > 0 ? task.options.max_iterations : 500;
    limits_.tolerance = task.options.tolerance > 0 ? task.options.tolerance : 1e-8;
    pieces_ = cut_pieces(task, group.outputs, simulating, plan_);
    double rows = 0;
    for (const Piece& piece : pieces_) {
      rows += real((piece.rows.size() - piece.lead) * length(group.outputs) - (piece.at_rest ? 0 : plan_.unknowns));
    }
    check_rows(rows, terms);
  }

  GroupFit from(const Vector& start, const Terms& terms) {
    PolynomialProblem problem(task_, group_, simulating_, plan_, pieces_, start);
    GroupFit fit;
    fit.estimate = estimate_iterative(problem, start, terms, limits_, task_.monitor);
    fit.constants = problem.constants();
    fit.rows_used = problem.rows_used();
    fit.lead = task_.frame.start == Start::kRest ? 0 : plan_.lead;
    if (task_.options.huber) pieces_ = problem.pieces();
    return fit;
  }

  GroupFit from_best_start() {
    const Index rows = rows_in(pieces_);
    for (Index explored = std::max(kExploredRows, kRowsPerParameter * length(terms_.free));; explored *= 8) {
      const bool whole = 2 * explored > rows;
      std::vector<Piece> part = whole ? pieces_ : most_excited(task_.record, pieces_, explored);
      for (Piece& piece : part) piece.lead = piece.at_rest ? 0 : plan_.lead;
      PolynomialProblem problem(task_, group_, simulating_, plan_, std::move(part), terms_.anchor);
      Terms terms = terms_;
      const Point start = find_start(problem, task_, group_, simulating_, terms);
      GroupFit fit = from(start.parameters, whole ? terms : terms_);
      if (whole || is_typical(start, problem, fit.estimate)) return fit;
    }
  }

 private:
  // Whether the final parameters fit the explored part about as well as its own best ones, as they do if it is typical.
  bool is_typical(const Point& start, PolynomialProblem& part, const Estimate& estimate) const {
    const double noise = start.loss / real(part.rows_used() * length(group_.outputs));
    const double excess = part.evaluate(estimate.parameters) - start.loss;
    return estimate.stop == Stop::kCallback || task_.options.huber ||
           (excess <= 20 * real(length(terms_.free)) * noise && estimate.noise_variance < 2 * noise);
  }

  const FitTask& task_;
  const Group& group_;
  const Terms& terms_;
  bool simulating_;
  StartPlan plan_;
  Limits limits_;
  std::vector<Piece> pieces_;
};

}  // namespace

GroupFit fit_iteratively(const FitTask& task, const Group& group, const Terms& terms, bool simulating,
                         const Vector* start) {
  IterativeFit fit(task, group, terms, simulating);
  if (start != nullptr) return fit.from(*start, terms);
  // Outliers can lead the first search astray. The second runs on a record that the first has cleaned.
  if (task.options.huber) fit.from_best_start();
  return fit.from_best_start();
}

}  // namespace regid
