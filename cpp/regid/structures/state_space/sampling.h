// From the matrices of a linear model, continuous or discrete and with dead times, to those of its samples.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// An input as it drives the samples: u(t - lag). A linear hold has the lag -1, which only reaches the next state.
struct Tap {
  Index input = 0;
  Index lag = 0;
};

// The layout of a model's values: the system matrix [A B K; C D 0] by columns, then the dead time of each port.
// A port is a column of B, and takes one of the inputs.
struct LinearForm {
  Index states = 0;
  Index continuous_states = 0;  // the first ones; the others are discrete and not coupled to them
  Index outputs = 0;
  Indices ports;
  bool has_gain = false;  // whether K is there
  double dt = 1;
  bool linear_hold = false;
  bool is_continuous = false;  // whether dead times may be fractions of a sample
  bool stabilises = false;     // whether a Kalman filter replaces a predictor that is unstable

  Index rows() const { return states + outputs; }
  Index columns() const { return states + length(ports) + (has_gain ? outputs : 0); }
  Index size() const { return rows() * columns() + length(ports); }
};

// A dead time is `whole` samples and a fraction in (0, 1]. Within one such cell the samples depend smoothly on it.
struct Cell {
  Index whole = -1;
  bool is_exact = true;  // whether the fraction stays at one
};

// `varying` says for each port whether its dead time is being fitted, or is empty.
std::vector<Cell> cells_of(const LinearForm& form, const Vector& values, const Indices& varying = {});
std::vector<Tap> taps_of(const LinearForm& form, const std::vector<Cell>& cells);

// [A B K; C D 0] of the samples, with a column of B for each tap. K is zero if the form has none.
Matrix sample(const LinearForm& form, const Vector& values, const std::vector<Cell>& cells);

}  // namespace regid
