// The one iterative solver: relinearise, damp, take the penalized solve's step, repeat.
#pragma once

#include "regid/solve/monitor.h"
#include "regid/solve/problem.h"
#include "regid/solve/stop.h"

namespace regid {

// What is minimised beside the problem's loss, and over which parameters.
struct Objective {
  Indices free;
  Vector lower;  // per free parameter, or empty
  Vector upper;
  Matrix rows;     // the penalty is |rows (theta[free] - nominal)|^2; may be empty
  Vector nominal;  // per free parameter
  Vector l1;       // if not empty, the penalty also has l1' |theta[free] - nominal|

  double lowest(Index unknown) const { return lower.size() > 0 ? lower[unknown] : -kInfinity; }
  double highest(Index unknown) const { return upper.size() > 0 ? upper[unknown] : kInfinity; }
  double penalty(const Vector& parameters) const;

  // The problem's linearization, as one of the whole objective in the steps of the free parameters.
  NormalEquations around(NormalEquations linearized, const Vector& parameters) const;

  // The parameters after a step of the free ones, within the bounds. A step to a bound or a kink lands on it.
  Vector moved(Vector parameters, const Vector& step) const;
};

struct Limits {
  Index max_iterations = 200;
  double tolerance = 1e-8;  // on the relative decrease of the objective
  double first_damping = 1e-4;
  bool relative_steps = false;  // damp changes relative to each parameter, instead of their effect on the predictions
  bool exploring = false;       // one of several starts: no callbacks, and no switch to a root
  double to_beat = kInfinity;   // an exploring search ends when it plainly will not get below this
  // For very flexible models, whose minimum lies at the end of a long, nearly flat valley: the penalty is retuned after
  // this many steps, and the search ends when a round gains less than `least_gain` noise variances. Zero: not so.
  Index steps_per_round = 0;
  double least_gain = 0;
  double first_strength = 0;  // with those: where a chosen strength sets out from, or zero
  double caution = 1;         // with those: the rows that count as one in the evidence, if the errors are independent
};

struct Point {
  Vector parameters;
  double loss = kInfinity;
  double objective = kInfinity;
  Index iterations = 0;
  Stop stop = Stop::kConverged;
  double damping = 0;  // that the search ended with
};

// Makes the parameters, repaired and bounded if need be, the problem's current point. Its objective is infinite if
// that fails.
Point move_to(Problem& problem, const Objective& objective, const Vector& parameters);

// Descends from the problem's current point, and leaves the problem at the point returned.
Point levenberg_marquardt(Problem& problem, const Objective& objective, Point start, const Limits& limits,
                          Monitor& monitor);

}  // namespace regid
