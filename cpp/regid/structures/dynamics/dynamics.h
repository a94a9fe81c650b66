// A model that predicts a record by running a state through it. State-space, physical and nonlinear models are all
// fitted, simulated and scored through this interface.
#pragma once

#include "regid/solve/levenberg_marquardt.h"
#include "regid/structures/record.h"

namespace regid {

// Rows of an experiment in which all inputs are known, so that one run can cover them.
struct Stretch {
  const Experiment* experiment = nullptr;
  Index first_input = 0;  // the channel of the experiment; zero if it holds no outputs
  Span rows;
  Index lead = 0;  // its first rows, which only supply the past
  Vector centre;   // by channel of the model: the outputs, then the inputs
  Index level = 0;
  bool at_rest = false;  // whether it starts from the model's own start, with the past at the centre
  // Only with gaps or robust weights.
  Matrix factors;  // (outputs, rows): on each error; zero leaves it out
  Matrix gains;    // (states * outputs, rows): what the Kalman filter adds to the gain of a model that has one

  Index begin() const { return rows.begin + lead; }
  const double* input(Index j) const { return experiment->channel(first_input + j); }
};

// The stretches of an experiment that are longer than the lead.
std::vector<Stretch> cut_stretches(const Experiment& experiment, Index first_input, const Indices& needed_channels,
                                   Index lead, const Vector& centre);

// What the predictions are differentiated by: nothing, the start and the levels, or those and the parameters.
enum class Slopes { kNone, kStart, kAll };

class Dynamics {
 public:
  Dynamics() = default;
  Dynamics(const Dynamics&) = delete;
  Dynamics& operator=(const Dynamics&) = delete;
  virtual ~Dynamics() = default;

  Indices outputs;        // the channels that it predicts
  Indices needed;         // the channels whose gaps it cannot cross
  Index start_size = 0;   // the unknowns of each stretch
  Index level_size = 0;   // those that stretches of one level share
  bool is_linear = true;  // in both of those

  // If the default start is measured outputs: which one each entry is. Leaving it then counts as an error.
  Indices measured_start;

  // False if the parameters are infeasible.
  virtual bool set_parameters(const Vector& parameters) = 0;
  // Readies the slopes by the objective's free parameters, at those that were set last.
  virtual void differentiate(const Objective& objective) = 0;
  // Switches to dearer and more accurate slopes. False if there are none.
  virtual bool sharpen() { return false; }
  // The relative error of the slopes.
  virtual double slope_error() const { return 1e-12; }
  // The relative error of the predictions that does not change smoothly with the parameters.
  virtual double error() const { return kEpsilon; }

  virtual Vector default_start(const Stretch& /*stretch*/) const { return Vector::Zero(start_size); }
  // The stretch must outlive the run.
  virtual void restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) = 0;
  // Takes the next rows. Prediction i of row t goes to (i, t), and its slopes to the top of column t * outputs + i.
  // Both matrices are large enough, and the rest of a column of slopes is padding that may be overwritten with zeros.
  virtual void run(Span rows, Matrix& predictions, Matrix& slopes) = 0;

  // Whether measured outputs enter later predictions, so that a missing one matters to them.
  virtual bool feeds_back() const { return false; }
  // If so: sets the stretch's gains for the outputs that its factors leave out, and scales those factors by the
  // certainty of each prediction. `covariance` is that of the errors.
  virtual void bridge_gaps(Stretch& /*stretch*/, const Matrix& /*covariance*/) const {}
};

// Runs dynamics through a stretch chunk by chunk, and forms the weighted rows of [slopes, error].
class Runner {
 public:
  // `columns` counts the slopes.
  Runner(Dynamics& dynamics, Index columns, Index least_rows = 0);

  void restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes);
  // Takes the next chunk. False at the end of the stretch.
  bool next();

  Span rows() const { return rows_; }
  auto predictions() const { return predictions_.leftCols(rows_.size()); }
  // (outputs, rows), times their factors. They are zero where an output is missing.
  auto errors() const { return errors_.leftCols(rows_.size()); }
  // Whether each of those counts, as one or zero; empty if all do.
  const Matrix& counted() const { return counted_; }

  // The rows of the chunk, each as a padded column, times the whitening of the outputs unless that is empty.
  const Matrix& weighted_rows(const Matrix& whitening);

 private:
  void form_errors();

  Dynamics& dynamics_;
  Index columns_;
  const Stretch* stretch_ = nullptr;
  Span rows_;
  Matrix predictions_;
  Matrix errors_;
  Matrix counted_;
  Matrix slopes_;
};

// Sums of products of the outputs' errors, and how many rows each has.
struct ErrorMoments {
  Matrix products;
  Matrix counts;

  explicit ErrorMoments(Index outputs = 0) : products(Matrix::Zero(outputs, outputs)), counts(products) {}
  void add(const Runner& runner);
  Matrix covariance() const { return products.cwiseQuotient(counts.cwiseMax(1)); }
};

// Gives a stretch the factors that leave out its missing outputs, if it has any.
void mark_gaps(Stretch& stretch, const Indices& outputs);

}  // namespace regid
