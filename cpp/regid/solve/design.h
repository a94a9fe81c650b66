// Regression matrices with too many columns for a Gram matrix. They are centred as they are used, and never changed.
#pragma once

#include <cstdint>

#include "regid/solve/columns.h"

namespace regid {

class Design : public Columns {
 public:
  // Residuals that one pass over the matrix can serve.
  static constexpr Index kBatch = 8;
  using Batch = Eigen::Matrix<double, kBatch, Eigen::Dynamic>;

  // `constant` is the unit vector that an intercept spans, or empty. The target is orthogonal to it.
  Design(Vector target, Vector constant) : target_(std::move(target)), constant_(std::move(constant)) {}

  virtual bool is_sparse() const = 0;

  // With a column as it is stored.
  virtual double dot(Index column, const double* values) const = 0;
  virtual void add(Index column, double factor, double* values) const = 0;

  // X' residuals, as (kBatch, columns), for (rows, kBatch) residuals.
  virtual void correlate(const Matrix& residuals, Batch& out) const = 0;

  Index rows() const { return target_.size(); }
  double mean(Index column) const { return means_[column]; }  // its product with the constant
  void residuals(const Vector& x, const Indices& candidates, VectorView out) const;

  const Vector& energies() const override { return energies_; }
  double target_energy() const override { return target_.squaredNorm(); }
  void cross(Index column, const Indices& others, double* out) const override;
  double pull(const Vector& x, const Indices& candidates, Vector& pulls) override;

 protected:
  // From the columns' plain squared norms.
  void measure(const Vector& squares);

 private:
  Vector target_;
  Vector constant_;
  Vector means_;
  Vector energies_;
  mutable Vector scratch_;
};

class DenseDesign final : public Design {
 public:
  DenseDesign(const ConstMatrixView& matrix, Vector target, Vector constant);

  bool is_sparse() const override { return false; }
  double dot(Index column, const double* values) const override;
  void add(Index column, double factor, double* values) const override;
  void correlate(const Matrix& residuals, Batch& out) const override;

 private:
  ConstMatrixView matrix_;
};

// Compressed sparse columns, without repeated entries.
struct SparseColumns {
  Index columns = 0;
  const std::int64_t* starts = nullptr;
  const std::int32_t* rows = nullptr;
  const double* values = nullptr;
};

class SparseDesign final : public Design {
 public:
  SparseDesign(const SparseColumns& matrix, Vector target, Vector constant);

  bool is_sparse() const override { return true; }
  double dot(Index column, const double* values) const override;
  void add(Index column, double factor, double* values) const override;
  void correlate(const Matrix& residuals, Batch& out) const override;

 private:
  SparseColumns matrix_;
};

}  // namespace regid
