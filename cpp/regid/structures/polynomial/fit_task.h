// What the estimators of polynomial models are given, and what they return.
#pragma once

#include <cstdint>

#include "regid/prior/estimate.h"
#include "regid/structures/frame.h"
#include "regid/structures/polynomial/polynomial_layout.h"
#include "regid/structures/polynomial/unknown_past.h"

namespace regid {

struct FitOptions {
  Offset offset = Offset::kShared;
  Start start = Start::kAuto;
  bool skip_unknown_start = true;  // whether kAuto drops the first rows of a linear problem that is not at rest
  bool simulation_focus = false;
  bool stable = false;
  bool huber = false;
  Matrix output_weight;  // empty: chosen
  Index max_iterations = 0;
  double tolerance = 0;
  std::uint64_t seed = 0;
  Vector initial;                // the parameters to start from; empty: several starts are tried
  std::vector<PastPrior> pasts;  // by output; empty: tuned
};

// Outputs that are fitted together, because a weight, a penalty or the model ties them.
struct Group {
  Indices outputs;
  Matrix whitening;  // W with the loss |W e|^2; empty: the identity
  Span parameters;
};

// The group's parameters among zeros for the rest of the model's.
inline Vector in_model(const Layout& layout, const Group& group, const Vector& parameters) {
  Vector model = Vector::Zero(layout.parameters);
  model.segment(group.parameters.begin, parameters.size()) = parameters;
  return model;
}

struct FitTask {
  const Record& record;
  const Layout& layout;
  const Frame& frame;
  const FitOptions& options;
  Monitor& monitor;
};

struct GroupFit {
  Group group;
  Estimate estimate;
  Matrix constants;  // (outputs of the group, levels): of the centred equations
  Index rows_used = 0;
  Index lead = 0;  // the rows dropped at the start of an experiment
  std::optional<PastPrior> past;
  std::optional<Estimate> noise;  // with simulation focus: of C and D, fitted afterwards
};

}  // namespace regid
