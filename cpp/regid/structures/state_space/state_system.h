// A linear state-space model with given matrices, at one sample time.
#pragma once

#include "regid/structures/dynamics/system.h"
#include "regid/structures/state_space/linear_dynamics.h"

namespace regid {

// Its start is the state, and then the inputs that dead times still hold back, from the latest on.
class StateSystem final : public System {
 public:
  StateSystem(LinearForm form, Vector values, Vector point, Vector drift, Matrix covariance);

  std::unique_ptr<Dynamics> dynamics(bool simulating, bool levels) const override;
  Matrix start_directions(const Dynamics& dynamics) const override;
  void look_ahead(Dynamics& dynamics, const Stretch& stretch, Index horizon, MatrixView predictions) const override;

  // The response of all outputs to a pulse in the noise of one, as (samples, outputs).
  Matrix noise_response(Index output, Index samples) const;

 private:
  LinearModel model_;
};

}  // namespace regid
