// The stretches of a record over which a predictor can run, and the unknown start that each has.
#pragma once

#include "regid/structures/polynomial/fit_task.h"
#include "regid/structures/polynomial/polynomial_filter.h"

namespace regid {

// An unknown start costs the first few rows, and a few values that excite each recursion's own modes.
struct StartPlan {
  Index lead = 0;
  std::vector<Source> sources;
  Index unknowns = 0;
};

StartPlan plan_start(const FitTask& task, const Indices& outputs, bool simulating);

struct Piece {
  Index experiment = 0;
  Span rows;
  bool at_rest = false;
  Index lead = 0;

  // Only with gaps or robust weights; both are (rows, outputs of the group).
  Matrix filled;   // the outputs, with estimates in place of those that are left out
  Matrix factors;  // on each row; zero leaves it out
};

// Cuts where an input or another group's output is missing, and where a predictor cannot bridge a gap of its own.
std::vector<Piece> cut_pieces(const FitTask& task, const Indices& outputs, bool simulating, const StartPlan& plan);

// Up to `samples` of the pieces' rows, chosen where the inputs vary most.
std::vector<Piece> most_excited(const Record& record, const std::vector<Piece>& pieces, Index samples);

}  // namespace regid
