// A polynomial model with its parameters and operating point, and its predictions of a record.
#pragma once

#include "regid/structures/polynomial/polynomial_filter.h"
#include "regid/structures/record.h"

namespace regid {

struct PolynomialSystem {
  const Layout& layout;
  Vector parameters;
  Vector operating_point;  // by channel
  Vector drift;            // by output: the constant of its equation, where no equilibrium absorbs it
};

// The state is what the past still adds to each equation in the samples to come: output by output, to its own
// equation and then to each channel that has an F, and for a predictor to its noise filter.
std::vector<Source> state_sources(const Layout& layout, bool predicting);
Index state_size(const Layout& layout, bool predicting);

// Finds the equilibrium nearest to the centre, for a model with these constants in its centred equations.
void set_operating_point(PolynomialSystem& system, const Record& record, const ConstVectorView& centre,
                         const ConstVectorView& constants);

// A^-1 signals from rest, for signals of shape (samples, outputs).
Matrix solve_a(const PolynomialSystem& system, const ConstMatrixView& signals);

// The response of all outputs to a pulse in the noise of one, as (samples, outputs).
Matrix noise_response(const PolynomialSystem& system, Index output, Index samples);

// Predicts a stretch of a record chunk by chunk. A missing output is replaced by its one-step prediction, and a
// missing input by its operating point.
class Predictor {
 public:
  Predictor(const PolynomialSystem& system, Index horizon, Index samples);

  // Another predictor of the same system, to run beside this one.
  Predictor twin() const { return {system_, horizon_, chunk_, &weights_}; }

  Index chunk() const { return chunk_; }
  Index state_size() const { return values_.size() - system_.layout.outputs; }
  bool simulating() const { return horizon_ == kSimulation; }
  const std::vector<Source>& sources() const { return sources_; }

  // Starts from a state, which may be short or empty for zeros.
  void restart(const ConstVectorView& state, bool with_drift = true);

  // Takes the next rows. `experiment.samples` may lack the outputs when simulating.
  void step(const Experiment& experiment, Span rows, bool has_outputs = true);

  // Takes rows in which the inputs are at the operating point and the outputs deviate from it by `levels`.
  void step_still(Index count, const ConstVectorView& levels);

  // In the rows just taken: the measured output less its prediction...
  double* error(Index output) { return errors_[output]; }

  // ...and the prediction.
  void write_prediction(Index output, Index count, double* out);

 private:
  // By output and noise source: the first `horizon` terms of the noise response. A k-step error is these on e.
  using Weights = std::vector<Vector>;

  Predictor(const PolynomialSystem& system, Index horizon, Index samples, const Weights* weights);
  void begin_chunk(Index count);
  void run_with_gaps(Index count);
  void form_errors(Index count);

  const PolynomialSystem& system_;
  Index horizon_;
  Weights weights_;
  Index history_;
  Index chunk_;
  PolynomialFilter filter_;
  Windows errors_;
  std::vector<Source> sources_;
  Vector values_;
  Index taken_ = 0;
};

// The predictions of an experiment from a state, as (samples, outputs).
void predict(const PolynomialSystem& system, const Experiment& experiment, Span rows, Index horizon,
             const ConstVectorView& state, MatrixView out, bool has_outputs = true);

}  // namespace regid
