#include "regid/structures/dynamics/search.h"

namespace regid {
namespace {

std::vector<Stretch> stretches_of(const Dynamics& dynamics, const Record& record, const Frame& frame, Index lead) {
  std::vector<Stretch> all;
  for (Index e = 0; e < length(record.experiments); ++e) {
    for (Stretch& stretch :
         cut_stretches(*record.experiments[e], record.outputs, dynamics.needed, 0, frame.centres.col(e))) {
      stretch.level = frame.level_of(e);
      stretch.at_rest = frame.start == Start::kRest && stretch.rows.begin == 0;
      stretch.lead = stretch.at_rest ? 0 : lead;
      const Index errors = (stretch.rows.size() - stretch.lead) * length(dynamics.outputs);
      if (errors > (stretch.at_rest ? 0 : dynamics.start_size)) all.push_back(std::move(stretch));
    }
  }
  return all;
}

// Points to the monitor while it lives.
struct Listening {
  Monitor*& slot;
  Listening(Monitor*& to, Monitor& monitor) : slot(to) { slot = &monitor; }
  Listening(const Listening&) = delete;
  Listening& operator=(const Listening&) = delete;
  ~Listening() { slot = nullptr; }
};

}  // namespace

Search::Search(Dynamics& dynamics, const Record& record, const Frame& frame, Index lead, Weighting weighting)
    : problem_(dynamics, stretches_of(dynamics, record, frame, lead), std::move(weighting), *this) {}

Point Search::explore(const Vector& start, const Request& request, const Limits& limits, Monitor& monitor) {
  const Listening listening(monitor_, monitor);
  const Terms terms = apply_request(request, {0, start.size()}, Vector::Ones(start.size()));
  Objective objective = plain_objective(terms);
  objective.l1.resize(0);
  problem_.set_unknowns(objective);
  problem_.forget();
  Point point = move_to(problem_, objective, terms.with_fixed(start));
  if (!std::isfinite(point.objective) || limits.max_iterations == 0) return point;
  return levenberg_marquardt(problem_, objective, std::move(point), limits, monitor);
}

Estimate Search::estimate(const Vector& start, const Request& request, Vector units, const Limits& limits,
                          Monitor& monitor) {
  if (request.needs_units() && units.size() == 0) {
    if (!std::isfinite(explore(start, request, {0}, monitor).objective)) throw BadStart{};
    units = problem_.linearize(Precision::kGram).gram.diagonal().head(start.size()).cwiseSqrt();
    units = (units.array() > 0).select(units, 1);
  }
  const Listening listening(monitor_, monitor);
  const Terms terms = apply_request(request, {0, start.size()}, units);
  problem_.set_unknowns(plain_objective(terms));
  return estimate_iterative(problem_, start, terms, limits, monitor);
}

Estimate Search::solve(const Vector& start, const Request& request, const Vector& units, Monitor& monitor) {
  if (!problem_.is_at(start) && !std::isfinite(explore(start, {}, {0}, monitor).objective)) throw BadStart{};
  const Listening listening(monitor_, monitor);
  const Terms terms = apply_request(request, {0, start.size()}, units.size() > 0 ? units : Vector::Ones(start.size()));
  const auto source = [&](Precision precision) {
    NormalEquations equations = problem_.linearize(precision);
    reduce_to_unknowns(equations, terms, start);
    return equations;
  };
  Estimate estimate = estimate_linear(source, terms, monitor);
  problem_.evaluate(estimate.parameters);
  problem_.accept();
  return estimate;
}

}  // namespace regid
