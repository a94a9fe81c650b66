// The fit of dynamics to a record: rough searches from several starts, and then the estimate from the best.
#pragma once

#include "regid/prior/iterative_estimate.h"
#include "regid/structures/dynamics/trajectory_problem.h"
#include "regid/structures/frame.h"

namespace regid {

class Search : private Monitor {
 public:
  // A stretch that is not at rest gives up `lead` rows. The dynamics and the record must outlive this.
  Search(Dynamics& dynamics, const Record& record, const Frame& frame, Index lead, Weighting weighting);

  // Descends without a penalty, most of the way. The objective is infinite if the start is infeasible.
  Point explore(const Vector& start, const Request& request, const Limits& limits, Monitor& monitor);

  // `units` are the sizes by which an automatic penalty weighs the parameters; empty: their effects at the start.
  Estimate estimate(const Vector& start, const Request& request, Vector units, const Limits& limits, Monitor& monitor);

  // For errors that are linear in the parameters, with weights that do not move.
  Estimate solve(const Vector& start, const Request& request, const Vector& units, Monitor& monitor);

  // At the point where the last search ended.
  TrajectoryProblem& problem() { return problem_; }

 private:
  void poll() override {
    if (monitor_ != nullptr) monitor_->poll();
  }
  bool step(double /*objective*/, const Vector& /*parameters*/) override { return false; }

  Monitor* monitor_ = nullptr;  // of the call that is running
  TrajectoryProblem problem_;
};

}  // namespace regid
