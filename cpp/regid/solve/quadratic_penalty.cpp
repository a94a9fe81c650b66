#include "regid/solve/quadratic_penalty.h"

#include "regid/linalg/dense.h"

namespace regid {
namespace {

// T^-1 of one block. A basis that is not triangular is so up to the order of its rows, and unit on its diagonal.
Matrix inverse_basis(const QuadraticPenalty::Block& block) {
  Matrix lower(block.live, block.live);
  Indices row_of(block.live);
  for (Index i = 0; i < block.live; ++i) {
    Index last = block.lower ? i : block.live - 1;
    while (block.basis(i, last) == 0) --last;
    row_of[last] = i;
    lower.row(last) = block.basis.row(i);
  }
  invert_lower(lower);
  Matrix inverse(block.live, block.live);
  for (Index j = 0; j < block.live; ++j) inverse.col(row_of[j]) = lower.col(j);
  return inverse;
}

}  // namespace

void QuadraticPenalty::reset(Index unknown_count) {
  blocks.clear();
  unknowns = unknown_count;
  coordinates = 0;
  scale.setOnes(unknowns);
  own.setOnes(unknowns);
  link.setZero(unknowns);
}

QuadraticPenalty::Block& QuadraticPenalty::append(Index first, Index size, Index live) {
  Block& block = blocks.emplace_back();
  block.first = first;
  block.size = size;
  block.live = live;
  block.offset = coordinates;
  coordinates += live;
  return block;
}

bool QuadraticPenalty::has_basis() const {
  return std::any_of(blocks.begin(), blocks.end(), [](const Block& block) { return block.basis.size() > 0; });
}

Index QuadraticPenalty::flat_count() const { return (own.head(coordinates).array() == 0).count(); }

Indices QuadraticPenalty::live_unknowns() const {
  Indices live;
  live.reserve(coordinates + 1);
  for (const Block& block : blocks) {
    for (Index i = 0; i < block.live; ++i) live.push_back(block.first + i);
  }
  return live;
}

Matrix QuadraticPenalty::transform_columns(const ConstMatrixView& a) const {
  Matrix result(a.rows(), coordinates);
  for (const Block& block : blocks) {
    const auto from = a.middleCols(block.offset, block.live);
    auto to = result.middleCols(block.offset, block.live);
    if (block.basis.size() == 0) {
      to = from * scale.segment(block.offset, block.live).asDiagonal();
    } else {
      to = block.lower ? product_with_lower(from, block.basis) : product(from, block.basis);
    }
  }
  return result;
}

Vector QuadraticPenalty::expand(const ConstVectorView& z) const {
  Vector theta = Vector::Zero(unknowns);
  for (const Block& block : blocks) {
    const auto part = z.segment(block.offset, block.live);
    if (block.basis.size() == 0) {
      theta.segment(block.first, block.live) = part.cwiseProduct(scale.segment(block.offset, block.live));
    } else {
      theta.segment(block.first, block.live).noalias() = block.basis * part;
    }
  }
  return theta;
}

Vector QuadraticPenalty::innovations(const ConstVectorView& z) const {
  Vector result = own.head(coordinates).cwiseProduct(z);
  for (Index i = 1; i < coordinates; ++i) result[i] += link[i] * z[i - 1];
  return result;
}

Matrix QuadraticPenalty::rows() const {
  Matrix result = Matrix::Zero(unknowns, unknowns);
  for (const Block& block : blocks) {
    auto part = result.block(block.first, block.first, block.size, block.size);
    if (block.basis.size() > 0) {
      part.topLeftCorner(block.live, block.live) =
          own.segment(block.offset, block.live).asDiagonal() * inverse_basis(block);
    } else {
      for (Index i = 0, z = block.offset; i < block.live; ++i, ++z) {
        part(i, i) = own[z] / scale[z];
        if (i > 0) part(i, i - 1) = link[z] / scale[z - 1];
      }
    }
    for (Index i = block.live; i < block.size; ++i) part(i, i) = 1 / block.floor;
  }
  return result;
}

}  // namespace regid
