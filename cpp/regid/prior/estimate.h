// From normal equations and a request to an estimate with its uncertainty.
#pragma once

#include <exception>
#include <functional>

#include "regid/prior/request.h"
#include "regid/solve/monitor.h"
#include "regid/solve/normal_equations.h"
#include "regid/solve/stop.h"

namespace regid {

// The data cannot give an estimate. The Python layer words the message.
struct TooFewRows : std::exception {
  TooFewRows(Index found, Index least) : rows(found), needed(least) {}

  Index rows;
  Index needed;
};
struct NotFinite : std::exception {};

struct Estimate {
  Vector parameters;  // fixed ones included
  Matrix covariance;  // of the free ones, for unit noise variance
  Indices free;       // those that the covariance spans
  Indices unknowns;   // those that were not fixed
  Vector l1;          // per unknown, as chosen; empty without an L1 term
  double l1_strength = 0;
  double duality_gap = kNaN;
  Indices undetermined;  // parameters that some change of no consequence involves
  Prior prior;           // as tuned
  double loss = 0;       // the sum of squared errors
  double penalty = 0;
  double rows = 0;  // less the offsets and starts that were fitted
  double effective_parameters = 0;
  double log_evidence = kNaN;
  double noise_variance = 0;
  Index iterations = 0;
  Stop stop = Stop::kSolved;

  // The unbiased estimate from this loss.
  void set_loss(double sum_of_squares);
};

// Throws unless there is a row for each unknown that has no penalty.
void check_rows(double rows, const Terms& terms);

// Equations in all the parameters of a problem, less `origin`, to equations in the unknowns of its terms.
void reduce_to_unknowns(NormalEquations& equations, const Terms& terms, const Vector& origin);

// Equations in the unknowns, on demand in either precision.
using EquationSource = std::function<NormalEquations(Precision)>;

// Tunes the terms' prior, and returns it as rows of a penalty on the unknowns. Chooses their L1 term too, if asked.
Matrix tune_terms(const EquationSource& source, Terms& terms, Monitor& monitor, double tolerance);

// The same penalty with nothing left to tune, and with its free scales divided by a factor.
Terms frozen(Terms terms, double tightening = 1);

// Tunes the prior and solves, from a root if the Gram matrix proves too coarse.
// With `at`, the estimate is those parameters, and the equations give their uncertainty.
Estimate estimate_linear(const EquationSource& source, const Terms& terms, Monitor& monitor,
                         const Vector* at = nullptr);

// Only the parameters, the evidence and a loosely tuned prior of the first kind, from which a later search can start.
// The effective parameters are counted only where they could be half of the rows.
Estimate estimate_roughly(const EquationSource& source, const Terms& terms, Monitor& monitor);

}  // namespace regid
