// The Gram matrix of rows that are each stored in one piece, as recursions produce them.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// Rows are padded to a multiple of this, which is one of every register width.
inline constexpr Index kLanes = 8;
inline Index padded(Index size) { return (size + kLanes - 1) / kLanes * kLanes; }

// Adds the outer products of the first `count` columns of `block` to the lower triangle of `gram`.
// Both have the same padded number of rows. The upper triangle is left undefined.
void add_outer_products(Matrix& gram, const Matrix& block, Index count);

}  // namespace regid
