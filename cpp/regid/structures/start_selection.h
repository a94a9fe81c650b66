// How many values of a start a record supports, so that a fitted start does not buy fit.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// A start has one value for free in this many rows.
inline constexpr double kRowsPerFreeValue = 25;

struct Selection {
  Vector values;  // that, times the columns, cancel the most of the errors
  Index columns = 0;
};

// `gram` is of some columns and then the errors. Fits the leading ones among the listed entries and the further
// directions: `free` of them, or more as far as the Bayesian information criterion supports.
Selection select_leading(const Matrix& gram, const Indices& entries, const Matrix& directions, Index free, double rows);

}  // namespace regid
