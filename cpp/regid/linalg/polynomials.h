// Polynomials in q^-1. A monic one, 1 + a[0] q^-1 + ..., is given by its tail a where the name says so.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

Vector monic(const ConstVectorView& tail);
Vector multiply(const ConstVectorView& a, const ConstVectorView& b);
inline Vector differenced(const ConstVectorView& a) { return multiply(a, Eigen::Vector2d(1, -1)); }
Eigen::VectorXcd roots(const ConstVectorView& tail);

// The tail of the real monic polynomial with these roots.
Vector tail_from_roots(const Eigen::VectorXcd& roots);

// The static value. A root exactly at one is taken a hair inside, so that the value can divide.
inline double value_at_one(const ConstVectorView& tail) { return 1 + tail.sum() != 0 ? 1 + tail.sum() : 1e-15; }

// Multiplies every root by the factor.
void scale_roots(VectorView tail, double factor);

// Whether all roots lie inside the circle of this radius, by the Schur-Cohn recursion.
bool roots_within(const ConstVectorView& tail, double radius);

}  // namespace regid
