// The state from which a given model predicts a record best, without letting that state buy fit.
//
// A few values are always fitted: one per pole, up to a twenty-fifth of the rows. More poles, and then the inputs that
// preceded the record from the latest backwards, are added only as far as the Bayesian information criterion supports.
#pragma once

#include "regid/structures/polynomial/polynomial_system.h"

namespace regid {

struct StartOptions {
  Index horizon = kSimulation;
  bool fit_state = true;
  bool fit_level = false;  // a constant added to each output's operating point
};

struct StartFit {
  Vector state;
  Vector levels;
  Vector squared_errors;  // by output; NaN where only a second pass can tell
};

StartFit fit_start(const PolynomialSystem& system, const Experiment& experiment, Span rows,
                   const StartOptions& options);

// The stretches in which every input that the model uses is present. Each has its own start.
std::vector<Span> driven_stretches(const Layout& layout, const Experiment& experiment);

// Predictions from fitted starts as (samples, outputs), NaN where an input is missing.
void predict_from_fitted_starts(const PolynomialSystem& system, const Experiment& experiment,
                                const StartOptions& options, MatrixView out);

}  // namespace regid
