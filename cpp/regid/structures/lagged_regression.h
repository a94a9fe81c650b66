// Normal equations whose columns are lags of a record's channels, over the rows in which all are known.
#pragma once

#include "regid/linalg/lagged_products.h"
#include "regid/solve/monitor.h"
#include "regid/solve/normal_equations.h"
#include "regid/structures/frame.h"

namespace regid {

class LaggedRegression {
 public:
  // The sums, with the offset of each level removed.
  struct Sums {
    NormalEquations equations;
    Matrix means;   // (columns, levels)
    Vector counts;  // rows, by level
  };

  // `lags` has one entry per channel. No more than `row_limit` rows of each experiment count.
  LaggedRegression(const Record& record, const Frame& frame, std::vector<Lags> lags,
                   Index row_limit = std::numeric_limits<Index>::max());

  Index column(Index channel, Index lag) const;

  // The rows before this one reach into the unknown past.
  Index lead() const { return lead_; }

  Sums sums(Precision precision, Monitor& monitor) const;

  // The first rows of an experiment with the past at the centre: a one, then these columns. Gaps show as NaN.
  Matrix first_rows(Index experiment, const Indices& columns) const;

 private:
  std::vector<Span> complete_rows(const Experiment& experiment) const;

  const Record& record_;
  const Frame& frame_;
  std::vector<Lags> lags_;
  Index row_limit_;
  Index history_ = 0;
  Index lead_ = 0;
};

}  // namespace regid
