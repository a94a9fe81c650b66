#include "regid/structures/nonlinear/blocks.h"

#include "regid/linalg/outer_products.h"
#include "regid/linalg/polynomials.h"

namespace regid {

bool Block::set_parameters(const ConstVectorView& parameters) {
  mapping_.set_parameters(parameters.tail(mapping_.size()));
  if (is_flexible()) linear_ = parameters[0];
  return is_flexible() || size() == 0 || parameters[0] <= parameters[1];
}

double Block::evaluate(double deviation, double* by_parameters, double& slope) {
  slope = 1;
  if (size() == 0) return deviation;
  if (!is_flexible()) {
    const double x = centre_ + deviation;
    return mapping_.evaluate(&x, by_parameters, &slope) - (is_saturation() ? centre_ : 0);
  }
  const double x = deviation / scale_;
  const double value =
      linear_ * x + mapping_.evaluate(&x, by_parameters != nullptr ? by_parameters + 1 : nullptr, &slope);
  slope += linear_;
  if (by_parameters != nullptr) {
    by_parameters[0] = x;
    Samples(by_parameters, size()) *= scale_;
  }
  return scale_ * value;
}

BlockDynamics::BlockDynamics(BlockModel model) : model_(std::move(model)) {
  const Layout& layout = model_.layout;
  outputs = index_range(0, layout.outputs);
  needed = index_range(layout.outputs, layout.inputs);
  for (Index i = 0; i < layout.outputs; ++i) {
    for (Index j = 0; j < layout.inputs; ++j) {
      const Equation& equation = layout.equations[i];
      const Index states = std::max(equation.b[j].last(), equation.f[j].count);
      if (equation.b[j].count == 0) continue;
      filters_.push_back({i, j, start_size, states, Vector::Zero(states + 1), Vector::Zero(states + 1)});
      start_size += states;
    }
  }
  Index size = layout.parameters;
  for (const Block& block : model_.blocks) firsts_.push_back(std::exchange(size, size + block.size()));
  own_slopes_.resize(size);
  level_size = model_.has_levels ? layout.outputs : 0;
  is_linear = false;
}

bool BlockDynamics::set_parameters(const Vector& parameters) {
  bool is_feasible = true;
  for (Filter& filter : filters_) {
    const Equation& equation = model_.layout.equations[filter.output];
    const Term& b = equation.b[filter.input];
    const Term& f = equation.f[filter.input];
    filter.b.segment(b.first, b.count) = b.of(parameters);
    filter.f.segment(1, f.count) = f.of(parameters);
    is_feasible = is_feasible && roots_within(f.of(parameters), 1);
  }
  for (Index k = 0; k < length(model_.blocks); ++k) {
    is_feasible =
        model_.blocks[k].set_parameters(parameters.segment(firsts_[k], model_.blocks[k].size())) && is_feasible;
  }
  return is_feasible;
}

void BlockDynamics::scatter(const double* own, Index first, Index count, double* slopes) const {
  for (Index k = 0; k < count; ++k) {
    if (places_[first + k] >= 0) slopes[places_[first + k]] += own[k];
  }
}

void BlockDynamics::restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) {
  const Index inputs = model_.layout.inputs;
  const Index unknowns = slopes == Slopes::kAll ? length(free_) : 0;
  stretch_ = &stretch;
  levels_ = model_.levels;
  levels_.head(level_size) += levels;
  places_.assign(own_slopes_.size(), -1);
  for (Index k = 0; k < unknowns; ++k) places_[free_[k]] = start_size + level_size + k;
  values_.setZero(start_size + inputs + length(outputs) + 1);
  values_.head(start_size) = start;
  tangents_.setZero(slopes == Slopes::kNone ? 0 : padded(start_size + level_size + unknowns), values_.size());
  if (tangents_.size() > 0) tangents_.topLeftCorner(start_size, start_size).setIdentity();
  rests_.resize(inputs);
  rest_slopes_.setZero(tangents_.rows(), inputs);
  for (Index j = 0; j < inputs; ++j) {
    double slope = 0;
    rests_[j] = model_.blocks[j].evaluate(0, own_slopes_.data(), slope);
    scatter(own_slopes_.data(), firsts_[j], model_.blocks[j].size(), rest_slopes_.col(j).data());
  }
}

// In transposed direct form: w = b[0] v + z[0], and z[k - 1] <- z[k] + b[k] v - f[k] w.
template <bool WithSlopes>
void BlockDynamics::step(const Filter& filter) {
  const Index in = start_size + filter.input;
  const Index sum = start_size + model_.layout.inputs + filter.output;
  const double v = values_[in];
  const double w = filter.b[0] * v + (filter.states > 0 ? values_[filter.first] : 0);
  values_[sum] += w;
  for (Index k = 1; k <= filter.states; ++k) {
    values_[filter.first + k - 1] =
        (k < filter.states ? values_[filter.first + k] : 0) + filter.b[k] * v - filter.f[k] * w;
  }
  if (!WithSlopes) return;
  const Term& b = model_.layout.equations[filter.output].b[filter.input];
  const Term& f = model_.layout.equations[filter.output].f[filter.input];
  const double minus_w = -w;
  auto out = tangents_.col(tangents_.cols() - 1);
  for (Index k = 0; k <= filter.states; ++k) {
    auto to = k == 0 ? out : tangents_.col(filter.first + k - 1);
    if (k < filter.states) {
      to = tangents_.col(filter.first + k) + filter.b[k] * tangents_.col(in) - filter.f[k] * out;
    } else {
      to = filter.b[k] * tangents_.col(in) - filter.f[k] * out;
    }
    if (k >= b.first && k < b.first + b.count) scatter(&v, b.offset + k - b.first, 1, to.data());
    if (k >= 1 && k <= f.count) scatter(&minus_w, f.offset + k - 1, 1, to.data());
  }
  tangents_.col(sum) += out;
}

template <bool WithSlopes>
void BlockDynamics::run_rows(Span rows, Matrix& predictions, Matrix& slopes) {
  const Index inputs = model_.layout.inputs;
  const Index count = length(outputs);
  double* const own = WithSlopes ? own_slopes_.data() : nullptr;
  double slope = 0;
  for (Index t = 0; t < rows.size(); ++t) {
    for (Index j = 0; j < inputs; ++j) {
      const double deviation = stretch_->input(j)[rows.begin + t] - model_.centres[count + j];
      values_[start_size + j] =
          model_.blocks[j].evaluate(std::isnan(deviation) ? 0 : deviation, own, slope) - rests_[j];
      if (!WithSlopes) continue;
      tangents_.col(start_size + j) = -rest_slopes_.col(j);
      scatter(own, firsts_[j], model_.blocks[j].size(), tangents_.col(start_size + j).data());
    }
    for (Index i = 0; i < count; ++i) values_[start_size + inputs + i] = 0;
    if (WithSlopes) tangents_.middleCols(start_size + inputs, count).setZero();
    for (const Filter& filter : filters_) step<WithSlopes>(filter);
    for (Index i = 0; i < count; ++i) {
      Block& block = model_.blocks[inputs + i];
      const double before = block.is_saturation() ? levels_[i] : 0;
      predictions(i, t) = model_.centres[i] + (levels_[i] - before) +
                          block.evaluate(values_[start_size + inputs + i] + before, own, slope);
      if (!WithSlopes) continue;
      auto out = slopes.col(t * count + i).head(tangents_.rows());
      out = slope * tangents_.col(start_size + inputs + i);
      scatter(own, firsts_[inputs + i], block.size(), out.data());
      if (level_size > 0) out[start_size + i] = block.is_saturation() ? slope : 1;
    }
  }
}

void BlockDynamics::run(Span rows, Matrix& predictions, Matrix& slopes) {
  tangents_.size() > 0 ? run_rows<true>(rows, predictions, slopes) : run_rows<false>(rows, predictions, slopes);
}

BlockSystem::BlockSystem(BlockModel model, Vector parameters)
    : model_(std::move(model)), parameters_(std::move(parameters)) {
  outputs = model_.layout.outputs;
  inputs = model_.layout.inputs;
  operating_point = model_.centres;
}

std::unique_ptr<Dynamics> BlockSystem::dynamics(bool /*simulating*/, bool levels) const {
  BlockModel model = model_;
  model.has_levels = levels;
  auto dynamics = std::make_unique<BlockDynamics>(std::move(model));
  dynamics->set_parameters(parameters_);
  return dynamics;
}

}  // namespace regid
