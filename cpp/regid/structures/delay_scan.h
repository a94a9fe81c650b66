// Least squares in which some regressors are delayed, for every delay at once.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

struct DelayScan {
  Vector losses;        // by delay
  Matrix coefficients;  // (columns, delays): of the still columns, then of the moving ones
};

// `still` ends with the target. `moving` is zero before its first row. Rows count where `weights`, of zeros and ones,
// says so. The delays are first, first + 1, and so on.
DelayScan scan_delays(const ConstMatrixView& still, const ConstMatrixView& moving, const ConstVectorView& weights,
                      Index first, Index count);

}  // namespace regid
