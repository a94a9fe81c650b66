// A model with given parameters, and its simulations, predictions and scores.
#pragma once

#include <memory>

#include "regid/structures/dynamics/dynamics.h"

namespace regid {

class System {
 public:
  System() = default;
  System(const System&) = delete;
  System& operator=(const System&) = delete;
  virtual ~System() = default;

  Index outputs = 0;
  Index inputs = 0;
  Vector operating_point;  // the outputs, then the inputs
  Matrix noise_covariance;

  // With its parameters set. With `levels`, it has one for each output.
  virtual std::unique_ptr<Dynamics> dynamics(bool simulating, bool levels) const = 0;
  // A basis of the start, with the directions that a record most likely needs first.
  virtual Matrix start_directions(const Dynamics& dynamics) const {
    return Matrix::Identity(dynamics.start_size, dynamics.start_size);
  }
  // Turns a stretch's one-step predictions, as (rows, outputs), into those of a longer horizon. The dynamics have just
  // been restarted on it. Without a noise model, there is nothing to do.
  virtual void look_ahead(Dynamics& /*dynamics*/, const Stretch& /*stretch*/, Index /*horizon*/,
                          MatrixView /*predictions*/) const {}
};

// Runs a system over experiments at one horizon.
class Trajectory {
 public:
  Trajectory(const System& system, Index horizon, bool fit_level, Monitor& monitor);

  // All of an experiment, from a state that may be short or empty. A missing input counts as at the operating point.
  // Without outputs in the experiment, it must be a simulation.
  void predict(const Experiment& experiment, bool has_outputs, const Vector& state, MatrixView out);

  // Each stretch between missing inputs, from a start of its own. Other rows are NaN.
  void predict_from_fitted_starts(const Experiment& experiment, bool fit_state, MatrixView out);

  // Adds the errors of the same, at a horizon of one or in simulation, and returns the first start.
  Vector score(const Experiment& experiment, bool fit_state, ErrorMoments& moments);

 private:
  struct Start {
    Vector state;
    Vector levels;
  };

  void prepare(Stretch& stretch) const;
  Start fit_start(const Stretch& stretch, bool fit_state);
  Start improve(const Stretch& stretch, Start start, const Matrix& directions, const Matrix& whitening);
  Matrix start_gram(const Stretch& stretch, const Start& start, const Matrix& whitening, double& rows);
  void write(const Stretch& stretch, const Start& start, MatrixView out);

  const System& system_;
  Index horizon_;
  Monitor& monitor_;
  std::unique_ptr<Dynamics> dynamics_;
  Runner plain_;
};

}  // namespace regid
