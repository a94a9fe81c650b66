// What each kind of prior block means: its factored penalty, and how the evidence depends on its hyperparameters.
#pragma once

#include "regid/prior/prior.h"
#include "regid/solve/quadratic_penalty.h"

namespace regid {

bool has_slot(Kind kind, Slot slot);

// Kinds whose precision is tridiagonal, so that they need no dense factor.
bool is_markov(Kind kind);

// The prior variance falls as decay^(decay_power * place).
double decay_power(Kind kind);

// Of neighbouring coefficients, for the Markov kinds.
double correlation(const PriorBlock& block);

// Appends the block to the penalty, leaving out the tail whose summed variance is below `negligible`.
// False if its covariance cannot be factored.
bool append_block(const PriorBlock& block, double negligible, QuadraticPenalty& penalty);

// For the first `count` unknowns of a kSs or kSe block: the derivative of K by the logarithm of its decay or length.
Matrix covariance_slope(const PriorBlock& block, Index count);

// A kMatrix block for the precision root' root.
PriorBlock matrix_block(const Matrix& root);

}  // namespace regid
