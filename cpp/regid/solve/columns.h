// A least-squares problem seen through products of its columns, which are computed on demand.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

class Columns {
 public:
  Columns() = default;
  Columns(const Columns&) = delete;
  Columns& operator=(const Columns&) = delete;
  virtual ~Columns() = default;

  // The squared norms of the columns, and of the target.
  virtual const Vector& energies() const = 0;
  virtual double target_energy() const = 0;

  // The products of one column with some others.
  virtual void cross(Index column, const Indices& others, double* out) const = 0;

  // Sets pulls = X' (y - X x) at least for the candidates, outside which x is zero. Returns |y - X x|^2.
  virtual double pull(const Vector& x, const Indices& candidates, Vector& pulls) = 0;
};

// From the Gram matrix of [X y].
class GramColumns : public Columns {
 public:
  explicit GramColumns(const ConstMatrixView& gram) : gram_(gram), energies_(gram.diagonal().head(gram.rows() - 1)) {}

  const Vector& energies() const override { return energies_; }
  double target_energy() const override { return gram_(energies_.size(), energies_.size()); }

  void cross(Index column, const Indices& others, double* out) const override {
    for (Index k = 0; k < length(others); ++k) out[k] = gram_(others[k], column);
  }

  double pull(const Vector& x, const Indices& candidates, Vector& pulls) override {
    const Index n = energies_.size();
    const auto moment = gram_.col(n).head(n);
    pulls = moment;
    Index waiting[4];  // four columns at a time save passes over the pulls
    Index count = 0;
    const auto term = [&](Index k) { return x[waiting[k]] * gram_.col(waiting[k]).head(n); };
    for (const Index j : candidates) {
      if (x[j] != 0) waiting[count++] = j;
      if (count < 4) continue;
      pulls -= (term(0) + term(1)) + (term(2) + term(3));
      count = 0;
    }
    while (count > 0) pulls -= term(--count);
    return std::max(target_energy() - x.dot(moment + pulls), 0.0);
  }

 private:
  ConstMatrixView gram_;
  Vector energies_;
};

}  // namespace regid
