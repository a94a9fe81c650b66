#include "regid/structures/start_selection.h"

#include "regid/linalg/dense.h"

namespace regid {

Selection select_leading(const Matrix& gram, const Indices& entries, const Matrix& directions, Index free,
                         double rows) {
  const Index size = gram.rows() - 1;
  const Index picked = length(entries);
  const Index count = picked + directions.cols();
  Matrix nested(count + 1, count + 1);
  for (Index j = 0; j < picked; ++j) {
    for (Index i = j; i < picked; ++i) nested(i, j) = gram(entries[i], entries[j]);
    nested(count, j) = gram(size, entries[j]);
  }
  if (directions.cols() > 0) {
    const Matrix crossed = transposed_product(directions, gram.topRows(size));
    for (Index j = 0; j < picked; ++j) nested.col(j).segment(picked, directions.cols()) = crossed.col(entries[j]);
    nested.block(picked, picked, directions.cols(), directions.cols()) = product(crossed.leftCols(size), directions);
    nested.row(count).segment(picked, directions.cols()) = crossed.col(size);
  }
  const double energy = nested(count, count) = gram(size, size);
  partial_cholesky(nested, count, 1e-13);

  Selection selection{Vector::Zero(size), std::min(free, count)};
  double misfit = energy - nested.row(count).head(selection.columns).squaredNorm();
  double to_beat = misfit;
  const double price = std::pow(std::max(rows, 8.0), -1 / rows);
  for (Index k = selection.columns; k < count && real(k) < rows / 2; ++k) {
    if (nested(k, k) == 0) continue;
    misfit -= square(nested(count, k));
    to_beat *= price;
    if (misfit + 1e-15 * energy >= to_beat) continue;
    to_beat = misfit;
    selection.columns = k + 1;
  }
  Vector weights = -nested.row(count).head(selection.columns);
  solve_partial_transposed(nested, weights);
  for (Index k = 0; k < selection.columns; ++k) {
    if (k < picked) {
      selection.values[entries[k]] += weights[k];
    } else {
      selection.values += weights[k] * directions.col(k - picked);
    }
  }
  return selection;
}

}  // namespace regid
