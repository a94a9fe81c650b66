#include "regid/prior/search_space.h"

#include "regid/prior/kernels.h"

namespace regid {
namespace {

// Decays are searched as the logit of their envelope, correlations by atanh and lengths by their logarithm.
double to_axis(Kind kind, Slot slot, double value) {
  if (slot == kDecay) {
    const double envelope = std::pow(std::clamp(value, 0.0, 1.0), decay_power(kind));
    return std::log(envelope) - std::log1p(-envelope);
  }
  return slot == kShape && kind == Kind::kDc ? std::atanh(std::clamp(value, -1.0, 1.0))
                                             : std::log(std::max(value, 0.0));
}

double from_axis(Kind kind, Slot slot, double x) {
  if (slot == kDecay) return std::pow(1 + std::exp(-x), -1 / decay_power(kind));
  return slot == kShape && kind == Kind::kDc ? std::tanh(x) : std::exp(x);
}

// A relative scale is searched as the variance of the first coefficient, which a change of the decay leaves alone.
double origin(const Prior& prior, const PriorBlock& block) {
  return !prior.absolute && has_slot(block.kind, kDecay) ? decay_power(block.kind) : 0;
}

double block_power(const PriorBlock& block, const NormalEquations& equations) {
  const auto gram = equations.gram.block(block.first, block.first, block.size(), block.size());
  const bool weighted = block.kind == Kind::kWeights || block.kind == Kind::kMatrix;
  double sum = 0;
  double count = 0;
  for (Index i = 0; i < block.size(); ++i) {
    if (weighted && block.entries[i] == 0) continue;
    const double energy = block.basis.size() > 0 ? block.basis.col(i).dot(gram * block.basis.col(i)) : gram(i, i);
    sum += weighted ? energy / block.entries[i] : energy;
    count += 1;
  }
  return sum > 0 ? sum / count / std::max(equations.rows, 1.0) : 1;
}

}  // namespace

void set_fixed_values(Prior& prior) {
  if (prior.noise_limits.fixed()) prior.noise_variance = prior.noise_limits.low;
  for (PriorBlock& block : prior.blocks) {
    for (const Slot slot : {kScale, kDecay, kShape}) {
      if (!block.limits[slot].fixed()) continue;
      block.values[slot] = block.limits[slot].low / (slot == kScale && prior.absolute ? prior.noise_variance : 1);
    }
  }
}

SearchSpace::SearchSpace(const Prior& prior, const NormalEquations& equations, double noise_guess)
    : powers_(length(prior.blocks)), lower_(1 + kSlots * length(prior.blocks)), upper_(lower_.size()) {
  // The user's limits hold; the search's own keep it where the arithmetic works.
  const auto add = [&](Variable variable, Range users, Range own) {
    lower_[size()] = std::clamp(own.low, users.low, users.high);
    upper_[size()] = std::clamp(own.high, users.low, users.high);
    variables_.push_back(variable);
  };
  const auto axis_range = [](Kind kind, Slot slot, Range range, double shift) {
    return Range{to_axis(kind, slot, range.low) + shift, to_axis(kind, slot, range.high) + shift};
  };
  const double level = prior.absolute ? std::log(noise_guess) : 0;
  if (prior.absolute && !prior.noise_limits.fixed()) {
    add({-1, kScale}, axis_range(Kind::kWeights, kScale, prior.noise_limits, 0), {level - 80, level + 80});
  }
  for (Index b = 0; b < length(prior.blocks); ++b) {
    const PriorBlock& block = prior.blocks[b];
    const bool any_free = !block.limits[kScale].fixed() || has_slot(block.kind, kDecay) || has_slot(block.kind, kShape);
    powers_[b] = any_free ? block_power(block, equations) : 1;
    const std::array<Range, kSlots> own = {Range{level - 45, level + (equations.has_root() ? 60 : 32)}, Range{-4, 12},
                                           block.kind == Kind::kDc ? Range{-6.5, 6.5} : Range{-2, 10}};
    for (const Slot slot : {kDecay, kShape, kScale}) {
      if (!has_slot(block.kind, slot) || block.limits[slot].fixed()) continue;
      add({b, slot}, axis_range(block.kind, slot, block.limits[slot], slot == kScale ? std::log(powers_[b]) : 0),
          own[slot]);
    }
  }
  lower_.conservativeResize(size());
  upper_.conservativeResize(size());
}

Vector SearchSpace::encode(const Prior& prior) const {
  Vector x(size());
  for (Index v = 0; v < size(); ++v) {
    const auto [b, slot] = variables_[v];
    if (b < 0) {
      x[v] = std::log(prior.noise_variance);
      continue;
    }
    const PriorBlock& block = prior.blocks[b];
    double value = block.values[slot];
    if (slot == kScale) {
      value *=
          powers_[b] * (prior.absolute ? prior.noise_variance : std::pow(block.values[kDecay], origin(prior, block)));
    }
    x[v] = to_axis(block.kind, slot, value);
  }
  return clip(x);
}

void SearchSpace::decode(const Vector& x, Prior& prior) const {
  if (prior.absolute && !prior.noise_limits.fixed()) prior.noise_variance = std::exp(x[0]);
  set_fixed_values(prior);
  const double noise = prior.absolute ? prior.noise_variance : 1;
  for (Index v = 0; v < size(); ++v) {
    const auto [b, slot] = variables_[v];
    if (b < 0) continue;
    PriorBlock& block = prior.blocks[b];
    block.values[slot] = from_axis(block.kind, slot, x[v]);
    if (slot == kScale) block.values[slot] /= powers_[b] * noise * std::pow(block.values[kDecay], origin(prior, block));
  }
}

void SearchSpace::differentiate(const Prior& prior, Evidence& evidence, Vector& gradient, Matrix& curvature) const {
  const std::vector<BlockSlope> slopes = evidence.slopes(prior);
  // The derivatives of what a BlockSlope is by, by each variable.
  const auto chain = [&](const Variable& variable, Index b) {
    const PriorBlock& block = prior.blocks[b];
    Eigen::Vector3d by = Eigen::Vector3d::Zero();
    if (variable.block < 0) by[kScale] = -1;
    if (variable.block != b) return by;
    by[variable.slot] = 1;
    if (variable.slot == kDecay) {
      by[kDecay] = (1 - std::pow(block.values[kDecay], decay_power(block.kind))) / decay_power(block.kind);
      by[kScale] = block.limits[kScale].fixed() ? 0 : -origin(prior, block) * by[kDecay];
    }
    if (variable.slot == kShape && block.kind == Kind::kDc) by[kShape] = 1 - square(block.values[kShape]);
    return by;
  };
  gradient.setZero(size());
  curvature.setZero(size(), size());
  for (Index b = 0; b < length(slopes); ++b) {
    for (Index v = 0; v < size(); ++v) {
      const Eigen::Vector3d by = chain(variables_[v], b);
      if (by.isZero(0)) continue;
      gradient[v] += by.dot(slopes[b].gradient);
      const Eigen::Vector3d bent = slopes[b].curvature * by;
      for (Index w = 0; w < size(); ++w) curvature(w, v) += bent.dot(chain(variables_[w], b));
    }
  }
  if (size() > 0 && variables_[0].block < 0) {
    gradient[0] += evidence.degrees_of_freedom() - evidence.misfit() / evidence.noise_variance();
    curvature(0, 0) += evidence.degrees_of_freedom();
  }
}

}  // namespace regid
