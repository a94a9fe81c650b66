#include "regid/prior/request.h"

#include "regid/prior/kernels.h"

namespace regid {
namespace {

Prior kernel_prior(const Request& request, Span parameters, const Indices& free) {
  Prior prior;
  for (const KernelRequest& kernel : request.kernels) {
    const Index begin = kernel.parameters.begin - parameters.begin;
    if (begin < 0 || begin >= parameters.size()) continue;
    const auto first = std::lower_bound(free.begin(), free.end(), begin);
    const auto last = std::lower_bound(first, free.end(), begin + kernel.parameters.size());
    PriorBlock& block = prior.blocks.emplace_back();
    block.kind = kernel.kinds.front();
    block.first = first - free.begin();
    block.entries.resize(last - first);
    for (Index i = 0; i < block.size(); ++i) block.entries[i] = real(first[i] - begin + 1);
    block.limits = kernel.limits;
    prior.kinds = kernel.kinds;
    prior.noise_limits = kernel.noise_limits;
    const auto limited = [](const Range& range) { return range.low > 0 || std::isfinite(range.high); };
    prior.absolute = prior.absolute || limited(kernel.limits[kScale]) || limited(kernel.noise_limits);
  }
  return prior;
}

Prior l2_prior(const Request& request, Span parameters, const Indices& free, const Vector& units) {
  const bool chosen = std::isnan(request.strength);
  Prior prior;
  PriorBlock& block = prior.blocks.emplace_back();
  block.entries.resize(length(free));
  if (request.root.size() > 0 && request.strength != 0) {
    Matrix root(request.root.rows(), length(free));
    for (Index j = 0; j < length(free); ++j) root.col(j) = request.root.col(parameters.begin + free[j]);
    block = matrix_block(root);
  } else {
    for (Index j = 0; j < length(free); ++j) {
      const double standard = chosen ? square(units[free[j]]) : 1;
      const double weight = request.weights.size() > 0 ? request.weights[parameters.begin + free[j]] : standard;
      block.entries[j] = request.strength == 0 ? 0 : weight;
    }
  }
  prior.absolute = request.bayesian;
  if (!chosen || block.entries.isZero(0)) {
    const double scale = request.strength > 0 ? 1 / request.strength : 1;
    block.limits[kScale] = {scale, scale};
  }
  return prior;
}

}  // namespace

Request Request::widened(Index first, Index count) const {
  Request wider = *this;
  const auto widen = [&](const Matrix& rows, double value) {
    const Index before = first < 0 ? rows.rows() : first;
    Matrix grown = Matrix::Constant(rows.rows() + count, rows.cols(), value);
    grown.topRows(before) = rows.topRows(before);
    grown.bottomRows(rows.rows() - before) = rows.bottomRows(rows.rows() - before);
    return grown;
  };
  const std::pair<Vector*, double> fillings[] = {{&wider.weights, 0},        {&wider.l1_weights, 0},
                                                 {&wider.nominal, 0},        {&wider.fixed, kNaN},
                                                 {&wider.lower, -kInfinity}, {&wider.upper, kInfinity}};
  for (const auto& [values, value] : fillings) {
    if (values->size() > 0) *values = widen(*values, value);
  }
  if (root.size() > 0) wider.root = widen(root.transpose(), 0).transpose();
  return wider;
}

Request Request::part(Index first, Index count) const {
  Request own = *this;
  for (Vector* values : {&own.weights, &own.l1_weights, &own.nominal, &own.fixed, &own.lower, &own.upper}) {
    if (values->size() > 0) *values = values->segment(first, count).eval();
  }
  if (root.size() > 0) own.root = root.middleCols(first, count);
  return own;
}

Terms apply_request(const Request& request, Span parameters, const Vector& units) {
  Terms terms;
  terms.anchor.setZero(parameters.size());
  if (request.nominal.size() > 0) terms.anchor = request.nominal.segment(parameters.begin, parameters.size());
  terms.free.reserve(parameters.size() + 1);
  for (Index i = 0; i < parameters.size(); ++i) {
    if (request.fixed.size() == 0 || std::isnan(request.fixed[parameters.begin + i])) {
      terms.free.push_back(i);
    } else {
      terms.anchor[i] = request.fixed[parameters.begin + i];
    }
  }
  if (request.lower.size() > 0) {
    terms.lower = request.lower.segment(parameters.begin, parameters.size())(listed(terms.free));
    terms.upper = request.upper.segment(parameters.begin, parameters.size())(listed(terms.free));
  }
  terms.prior = request.kernels.empty() ? l2_prior(request, parameters, terms.free, units)
                                        : kernel_prior(request, parameters, terms.free);
  if (request.l1_weights.size() > 0 && request.l1_strength != 0) {
    const Vector weights = request.l1_weights.segment(parameters.begin, parameters.size())(listed(terms.free));
    if (!weights.isZero(0)) {
      terms.chooses_l1 = std::isnan(request.l1_strength);
      terms.l1_strength = terms.chooses_l1 ? 0 : request.l1_strength;
      terms.l1_weights = weights;
      if (terms.chooses_l1) terms.units = units(listed(terms.free));
      terms.l1 = terms.l1_strength * weights;
    }
  }
  terms.penalized = !request.kernels.empty() || request.strength != 0;
  return terms;
}

}  // namespace regid
