#include <Eigen/QR>

#include "regid/linalg/dense.h"

namespace regid {

Matrix triangularize(Matrix rows) {
  const Eigen::HouseholderQR<MatrixView> qr(rows);
  const Index filled = std::min(rows.rows(), rows.cols());
  Matrix upper = Matrix::Zero(rows.cols(), rows.cols());
  upper.topRows(filled) = rows.topRows(filled).triangularView<Eigen::Upper>();
  return upper;
}

PivotedQr pivoted_qr(Matrix rows, double tolerance) {
  if (rows.size() == 0) return {Matrix(0, rows.cols()), index_range(0, rows.cols())};
  Eigen::ColPivHouseholderQR<MatrixView> qr(rows);
  qr.setThreshold(tolerance);
  const auto& order = qr.colsPermutation().indices();
  return {rows.topRows(qr.rank()).triangularView<Eigen::Upper>(), Indices(order.begin(), order.end())};
}

}  // namespace regid
