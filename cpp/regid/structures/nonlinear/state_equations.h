// The right-hand sides of a nonlinear state-space model: the state's rate, or its next value, and the outputs.
#pragma once

#include <memory>

#include "regid/solve/differences.h"
#include "regid/solve/levenberg_marquardt.h"
#include "regid/structures/graph.h"

namespace regid {

// A function from (parameters, state, inputs) to (rates, outputs), as a graph or else as code.
struct StateFunction {
  Index parameters = 0;
  Index states = 0;
  Index inputs = 0;
  Index outputs = 0;
  std::shared_ptr<const Graph> graph;
  VectorFunction code;
};

class StateEquations {
 public:
  explicit StateEquations(StateFunction function);

  // The slopes will be by `directions` things, of which the unknowns are the last. Zero leaves them out.
  void prepare(const Vector& parameters, Index directions, const Objective& unknowns);
  Index width() const { return tape_.width(); }

  // A point is `width()` slopes for each of its values, and then the values. So are the results.
  void rates(const double* point, const double* inputs, double* out) { evaluate(point, inputs, false, out); }
  void outputs(const double* point, const double* inputs, double* out) { evaluate(point, inputs, true, out); }

 private:
  void evaluate(const double* point, const double* inputs, bool of_outputs, double* out);
  void evaluate_code(Span wanted, double* out);

  StateFunction function_;
  Graph graph_;  // for code, one that only holds the arguments
  Tape tape_;
  std::vector<Graph::Node> still_;  // which depend on the parameters alone
  std::vector<Graph::Node> moving_[2];
  Objective unknowns_;
  Vector peaks_;  // of the states, which size the differences of code
};

}  // namespace regid
