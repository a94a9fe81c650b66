#include "regid/structures/nonlinear/mapping.h"

#include "regid/linalg/outer_products.h"
#include "regid/linalg/simd.h"

namespace regid {

using simd::broadcast;
using simd::kWidth;
using simd::load;
using simd::multiply;
using simd::multiply_add;
using simd::Packet;

namespace {

// to = factor * from, where `from` is padded. If as many values follow that are yet to be written, a packet may spill.
EIGEN_ALWAYS_INLINE void write_scaled(const double* from, double factor, Index count, double* to, bool may_spill) {
  Index k = 0;
  for (; k + kWidth <= count || (k < count && may_spill && count >= kWidth); k += kWidth)
    simd::store(to + k, multiply(load(from + k), broadcast(factor)));
  for (; k < count; ++k) to[k] = factor * from[k];
}

}  // namespace

Mapping::Mapping(Kind kind, Index features, Index count, Vector knots)
    : kind_(kind), features_(features), knots_(std::move(knots)) {
  if (kind == Kind::kSigmoid || kind == Kind::kWavelet) {
    units_ = count;
    size_ = count * (2 + features);
    weights_.setZero(padded(count), 2 + features);
    slopes_ = weights_;
  } else if (kind == Kind::kMonomials) {
    Indices last = index_range(0, features);  // by term: its last factor
    for (Index degree = 2, begin = 0; degree <= count; ++degree) {
      const Index end = length(last);
      for (Index parent = begin; parent < end; ++parent) {
        for (Index feature = last[parent]; feature < features; ++feature) {
          products_.push_back({parent, feature});
          last.push_back(feature);
        }
      }
      begin = end;
    }
    size_ = length(products_);
    terms_.resize(features + size_);
  } else {
    size_ = kind == Kind::kNone ? 0 : kind == Kind::kHinges ? knots_.size() : 2;
  }
  set_parameters(Vector::Zero(size_));
}

void Mapping::set_parameters(const ConstVectorView& parameters) {
  parameters_ = parameters;
  if (units_ > 0) weights_.topRows(units_) = Eigen::Map<const Matrix>(parameters_.data(), units_, 2 + features_);
  if (kind_ != Kind::kMonomials) return;
  std::vector<char> is_used(terms_.size(), 0);
  used_.clear();
  for (Index k = size_ - 1; k >= 0; --k) {
    if (parameters[k] == 0 && is_used[features_ + k] == 0) continue;
    is_used[products_[k].parent] = 1;
    used_.push_back(k);
  }
  std::reverse(used_.begin(), used_.end());
}

double Mapping::sigmoids(const double* x, double* by_parameters, double* by_features) {
  const Index units = units_;
  const Index features = features_;
  const Index stride = weights_.rows();
  const double* const weights = weights_.data();
  double* const centred = slopes_.data();
  double* const slopes = centred + stride;
  Packet sum = broadcast(0);
  for (Index k = 0; k < units; k += kWidth) {
    Packet drive = load(weights + stride + k);
    for (Index j = 0; j < features; ++j)
      drive = multiply_add(load(weights + (2 + j) * stride + k), broadcast(x[j]), drive);
    const Packet level =
        simd::divide(broadcast(1), simd::add(broadcast(1), simd::exp(simd::subtract(broadcast(0), drive))));
    const Packet amplitude = load(weights + k);
    simd::store(centred + k, simd::subtract(level, broadcast(0.5)));
    simd::store(slopes + k, multiply(amplitude, multiply(level, simd::subtract(broadcast(1), level))));
    sum = multiply_add(amplitude, load(centred + k), sum);
  }
  for (Index j = 0; j < 2 + features && by_parameters != nullptr; ++j) {
    write_scaled(j == 0 ? centred : slopes, j < 2 ? 1 : x[j - 2], units, by_parameters + j * units, j <= features);
  }
  for (Index j = 0; j < features && by_features != nullptr; ++j)
    by_features[j] = slopes_.col(1).dot(weights_.col(2 + j));
  return simd::sum(sum);
}

double Mapping::wavelets(const double* x, double* by_parameters, double* by_features) {
  const Packet share = broadcast(1 / real(features_));
  Packet sum = broadcast(0);
  for (Index k = 0; k < units_; k += kWidth) {
    const Packet scale = load(&weights_(k, 1));
    const auto offset = [&](Index j) {
      return simd::subtract(multiply(scale, broadcast(x[j])), load(&weights_(k, 2 + j)));
    };
    Packet distance = broadcast(0);
    for (Index j = 0; j < features_; ++j) distance = multiply_add(offset(j), offset(j), distance);
    const Packet bell = simd::exp(multiply(broadcast(-0.5), distance));
    const Packet shape = multiply(bell, simd::subtract(broadcast(1), multiply(share, distance)));
    const Packet amplitude = load(&weights_(k, 0));
    sum = multiply_add(amplitude, shape, sum);
    if (by_parameters == nullptr && by_features == nullptr) continue;
    // Minus twice the slope by the distance.
    const Packet fall = multiply(amplitude, multiply_add(simd::add(share, share), bell, shape));
    Packet by_scale = broadcast(0);
    for (Index j = 0; j < features_; ++j) {
      const Packet by_centre = multiply(fall, offset(j));
      simd::store(&slopes_(k, 2 + j), by_centre);
      by_scale = multiply_add(by_centre, broadcast(-x[j]), by_scale);
    }
    simd::store(&slopes_(k, 0), shape);
    simd::store(&slopes_(k, 1), by_scale);
  }
  for (Index j = 0; j < 2 + features_ && by_parameters != nullptr; ++j)
    write_scaled(&slopes_(0, j), 1, units_, by_parameters + j * units_, j <= features_);
  for (Index j = 0; j < features_ && by_features != nullptr; ++j)
    by_features[j] = -slopes_.col(2 + j).dot(weights_.col(1));
  return simd::sum(sum);
}

double Mapping::monomials(const double* x, double* by_parameters, double* by_features) {
  double* const terms = terms_.data();
  for (Index j = 0; j < features_; ++j) terms[j] = x[j];
  double sum = 0;
  if (by_parameters != nullptr) {
    for (Index k = 0; k < size_; ++k)
      by_parameters[k] = terms[features_ + k] = terms[products_[k].parent] * x[products_[k].feature];
    for (const Index k : used_) sum += parameters_[k] * terms[features_ + k];
  } else {
    for (const Index k : used_)
      sum += parameters_[k] * (terms[features_ + k] = terms[products_[k].parent] * x[products_[k].feature]);
  }
  if (by_features == nullptr) return sum;
  // In reverse: each product passes its pull on to its two factors.
  pulls_.setZero(terms_.size());
  for (auto k = used_.rbegin(); k != used_.rend(); ++k) {
    const auto [parent, feature] = products_[*k];
    const double pull = pulls_[features_ + *k] + parameters_[*k];
    pulls_[parent] += pull * x[feature];
    pulls_[feature] += pull * terms[parent];
  }
  Samples(by_features, features_) = pulls_.head(features_);
  return sum;
}

double Mapping::evaluate(const double* x, double* by_parameters, double* by_features) {
  if (kind_ == Kind::kSigmoid) return sigmoids(x, by_parameters, by_features);
  if (kind_ == Kind::kWavelet) return wavelets(x, by_parameters, by_features);
  if (kind_ == Kind::kMonomials) return monomials(x, by_parameters, by_features);
  double value = 0;
  double slope = 0;
  if (kind_ == Kind::kHinges) {
    for (Index k = 0; k < size_; ++k) {
      const double distance = x[0] - knots_[k];
      value += parameters_[k] * std::abs(distance);
      slope += distance < 0 ? -parameters_[k] : parameters_[k];
      if (by_parameters != nullptr) by_parameters[k] = std::abs(distance);
    }
  } else if (kind_ != Kind::kNone) {
    const double sign = kind_ == Kind::kSaturation ? 1 : -1;
    const bool below = x[0] < parameters_[0];
    const bool above = !below && x[0] > parameters_[1];
    value = sign * (below ? parameters_[0] : above ? parameters_[1] : x[0]) + (sign < 0 ? x[0] : 0);
    slope = (below || above) == (sign < 0) ? 1 : 0;
    if (by_parameters != nullptr) Samples(by_parameters, 2) << (below ? sign : 0), (above ? sign : 0);
  }
  if (by_features != nullptr) Samples(by_features, features_).setConstant(slope);
  return value;
}

}  // namespace regid
