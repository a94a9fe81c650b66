// A Gaussian prior on the unknowns, in blocks, with the hyperparameters that are still to be chosen.
#pragma once

#include <array>

#include "regid/linalg/types.h"

namespace regid {

enum class Kind {
  kTc,
  kDc,
  kSs,
  kDi,
  kHf,
  kSe,
  kCs,
  kWeights,  // a diagonal precision
  kMatrix,   // a full one
};

// A block has up to three hyperparameters. Its shape is the correlation of kDc or the length of kSe.
enum Slot { kScale, kDecay, kShape, kSlots };

struct Range {
  double low = -kInfinity;
  double high = kInfinity;

  bool fixed() const { return low == high; }
};

struct PriorBlock {
  Kind kind = Kind::kWeights;
  Index first = 0;  // its first unknown
  Vector entries;   // per unknown: its place 1, 2, ... along a kernel; else the precision of its coordinate
  Matrix basis;     // kMatrix: the coordinates in which the precision is diagonal
  std::array<Range, kSlots> limits;
  std::array<double, kSlots> values = {1, 0.5, 0};  // values[kScale] is relative to the noise variance

  Index size() const { return entries.size(); }
};

struct Prior {
  std::vector<PriorBlock> blocks;
  std::vector<Kind> kinds;  // those to choose from, if more than one
  bool absolute = false;    // whether the limits on scales are in the units of the unknowns, or relative to the noise
  Range noise_limits;       // with absolute scales
  double noise_variance = 1;
  bool tuned = false;  // whether the values come from a search, so that the next one can start there
};

}  // namespace regid
