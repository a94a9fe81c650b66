#include "regid/structures/state_space/sampling.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/matrix_functions.h"

namespace regid {
namespace {

// Over a time h, from rest: exp(a h), and the states after a unit step and a unit ramp in each column of b.
struct Transition {
  Matrix free;
  Matrix step;
  Matrix ramp;
};

Transition transition(const Matrix& a, const Matrix& b, double h, bool with_ramp) {
  const Index n = a.rows();
  const Index m = b.cols();
  if (n == 0 || h == 0) return {Matrix::Identity(n, n), Matrix::Zero(n, m), Matrix::Zero(n, m)};
  Matrix own = h * a;
  const Vector scales = own.allFinite() ? balance(own) : Vector::Ones(n);
  // Large columns of b would only cost squarings. Powers of two scale them without rounding.
  Matrix joint = Matrix::Zero(n + m * (with_ramp ? 2 : 1), n + m * (with_ramp ? 2 : 1));
  joint.topLeftCorner(n, n) = own;
  Vector sizes(m);
  for (Index j = 0; j < m; ++j) {
    joint.col(n + j).head(n) = b.col(j).cwiseQuotient(scales);
    const double size = joint.col(n + j).lpNorm<1>();
    sizes[j] = size > 0 && std::isfinite(size) ? std::ldexp(1, std::ilogb(size) + 3) : 1;
    joint.col(n + j) *= h / sizes[j];
    if (with_ramp) joint(n + j, n + m + j) = h;
  }
  const Matrix grown = scales.asDiagonal() * exponential(std::move(joint)).topRows(n);
  return {grown.leftCols(n) * scales.cwiseInverse().asDiagonal(), grown.middleCols(n, m) * sizes.asDiagonal(),
          with_ramp ? Matrix(grown.rightCols(m) * sizes.asDiagonal()) : Matrix::Zero(n, m)};
}

Index tap_count(const LinearForm& form, const Cell& cell) {
  return 1 + (cell.is_exact ? 0 : 1) + (form.linear_hold && form.is_continuous ? 1 : 0);
}

}  // namespace

std::vector<Cell> cells_of(const LinearForm& form, const Vector& values, const Indices& varying) {
  std::vector<Cell> cells(form.ports.size());
  for (Index p = 0; p < length(cells); ++p) {
    const double samples = std::clamp(values[values.size() - length(cells) + p] / form.dt, 0.0, 1e15);
    const double nearest = std::round(samples);
    const bool is_whole = !form.is_continuous || std::abs(samples - nearest) <= 1e-10 * (1 + nearest);
    cells[p] = {static_cast<Index>(is_whole ? nearest - 1 : std::floor(samples)), is_whole};
    if (!varying.empty() && varying[p] != 0) cells[p] = {std::max<Index>(cells[p].whole, 0), false};
  }
  return cells;
}

std::vector<Tap> taps_of(const LinearForm& form, const std::vector<Cell>& cells) {
  std::vector<Tap> taps;
  taps.reserve(3 * cells.size());
  for (Index p = 0; p < length(cells); ++p) {
    for (Index k = 0; k < tap_count(form, cells[p]); ++k) taps.push_back({form.ports[p], cells[p].whole + 1 - k});
  }
  return taps;
}

// With the fraction f, the first part f of a sample still sees the input interval of the oldest tap, and the rest that
// of the next one.
Matrix sample(const LinearForm& form, const Vector& values, const std::vector<Cell>& cells) {
  const Index n = form.states;
  const Index c = form.continuous_states;
  const Index ports = length(form.ports);
  const Eigen::Map<const Matrix> given(values.data(), form.rows(), form.columns());
  const bool ramps = form.linear_hold && form.is_continuous;
  const Matrix a = form.dt * given.topLeftCorner(c, c);
  const Matrix b = form.dt * given.topRightCorner(c, form.columns() - n);
  const Transition whole = transition(a, b, 1, ramps);

  Index taps = 0;
  for (const Cell& cell : cells) taps += tap_count(form, cell);
  Matrix sampled = Matrix::Zero(form.rows(), n + taps + form.outputs);
  sampled.leftCols(n) = given.leftCols(n);
  sampled.topLeftCorner(c, c) = whole.free;
  if (form.has_gain) {
    sampled.topRightCorner(n, form.outputs) = given.topRightCorner(n, form.outputs);
    sampled.topRightCorner(c, form.outputs) = whole.step.rightCols(form.outputs);
  }
  for (Index p = 0, first = n; p < ports; first += tap_count(form, cells[p++])) {
    auto columns = sampled.middleCols(first, tap_count(form, cells[p]));
    const double rest = cells[p].is_exact ? 0 : real(cells[p].whole + 1) - values[values.size() - ports + p] / form.dt;
    const Transition late = transition(a, b.col(p), rest, ramps);
    columns.col(0) = given.col(n + p);
    columns.col(0).head(c) = whole.step.col(p) - late.step;
    if (!cells[p].is_exact) columns.col(1).head(c) = late.step;
    if (!ramps) continue;
    const Vector early = whole.ramp.col(p) + rest * whole.step.col(p) - late.ramp - late.step;
    columns.col(0).head(c) -= early;
    columns.col(1).head(c) += early - late.ramp;
    if (cells[p].is_exact) continue;
    columns.col(2).head(c) = late.ramp;
    columns.col(1).tail(form.outputs) = rest * columns.col(0).tail(form.outputs);
    columns.col(0).tail(form.outputs) *= 1 - rest;
  }
  return sampled;
}

}  // namespace regid
