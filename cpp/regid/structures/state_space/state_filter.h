// The recursion of a sampled state-space model and of its sensitivities. Every such model is run through here.
//
//   [x(t + 1); prediction] = [A B; C D] [x; taps] + constant + [K; 0] (y - prediction)
//
// It is evaluated in predictor form, as one product with [x; taps; 1; y]. Rows whose gain is not K are corrected after.
#pragma once

#include "regid/structures/dynamics/dynamics.h"
#include "regid/structures/state_space/sampling.h"

namespace regid {

class StateFilter {
 public:
  // `sampled` is [A B K; C D 0]. Unless it feeds back, K is ignored.
  void set_model(const Matrix& sampled, const Vector& constant, std::vector<Tap> taps, Index outputs, bool feeds_back);

  // Makes room for slopes by `count` directions, whose first ones are the state.
  void reset_directions(Index count);
  // The derivative of [A B K; C D 0], and of the constant, in one direction.
  void set_direction(Index direction, const ConstMatrixView& change);
  void set_constant_direction(Index direction, const Vector& change);

  // `past` is (inputs, ages) of the inputs before the stretch; older ones equal the oldest. If `past_direction` is not
  // negative, they are directions from there on, by columns. Only the first `directions` are differentiated.
  void restart(const Stretch& stretch, const Indices& outputs, Vector centre, const ConstVectorView& state, Matrix past,
               Index past_direction, Index directions);
  void run(Span rows, Matrix& predictions, Matrix& slopes);

 private:
  Index drives() const { return length(taps_) + 1 + (feeds_back_ ? outputs_ : 0); }
  void load(Span rows);
  void run_states(Span rows);
  void run_slopes(Span rows, Index first, Matrix& slopes);
  void add_past(Index time, Index first, double* next) const;
  bool is_special(Index row) const;
  Vector& correction(Index row, Index output);
  void set_column(Index direction, Index column, const ConstVectorView& change);

  Index states_ = 0;
  Index outputs_ = 0;
  bool feeds_back_ = false;
  std::vector<Tap> taps_;
  Matrix gain_;       // K
  Matrix predictor_;  // (padded states + outputs, states + drives)
  Matrix by_rows_;    // its first columns, transposed, with a multiple of four columns
  // Per packet of directions: the lanes of each row of each column of the derivative, and the columns that have any.
  Matrix directions_;
  std::vector<Indices> active_;

  const Stretch* stretch_ = nullptr;
  const Indices* channels_ = nullptr;
  Vector centre_;
  Matrix past_;
  Index past_direction_ = -1;
  Index differentiated_ = 0;
  Matrix path_;      // column t + 1: the next state and the prediction
  Matrix signals_;   // column t: the state, then the drives. For the slopes, the errors replace the outputs
  Matrix tangents_;  // per packet: the lanes of each state's slope
  Vector next_;
  Vector correction_;
};

// The Kalman filter around outputs that are left out, as Dynamics::bridge_gaps.
void bridge_gaps(const Matrix& sampled, Index outputs, const Matrix& covariance, Stretch& stretch);

}  // namespace regid
