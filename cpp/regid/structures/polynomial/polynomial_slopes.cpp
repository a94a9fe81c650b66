#include "regid/structures/polynomial/polynomial_slopes.h"

#include "regid/linalg/polynomials.h"

namespace regid {
namespace {

enum Basic { kPulse, kStep, kSpare, kErrors };

// A start's response is dropped once it has decayed to this share of its peak.
constexpr double kDecayed = 1e-8;

}  // namespace

PolynomialSlopes::PolynomialSlopes(const Layout& layout, const Indices& outputs, bool simulating,
                                   const std::vector<Source>& sources, PolynomialFilter& filter, Index history,
                                   Index chunk)
    : layout_(layout),
      outputs_(outputs),
      simulating_(simulating),
      mixing_(simulating && layout.coupled),
      filter_(filter),
      history_(history),
      basics_(kErrors + (simulating ? length(outputs) : 0), history, chunk),
      numerators_(outputs.size()),
      divisors_(outputs.size(), std::vector<Recursion>(1 + layout.inputs)) {
  const Index first = outputs[0];
  Index columns = layout.equations[outputs.back()].parameters.end - layout.equations[first].parameters.begin + 1;
  for (const Source& source : sources) columns += source.constant ? 1 : source.times.count;
  signs_.setOnes(columns);
  std::fill_n(basics_[kPulse], chunk, 0.0);
  std::fill_n(basics_[kStep], chunk, 1.0);

  for (const Source& source : sources) {
    add({source.output - first, basics_[source.constant ? kStep : kPulse],
         source.port == Port::kChannel ? source.input : -1, source.port == Port::kNoise, !source.constant},
        source.constant ? Lags{0, 1} : source.times, 1);
  }
  for (Index m = 0; m < length(outputs); ++m) {
    const Equation& equation = layout.equations[outputs[m]];
    for (Index k = 0; k < layout.outputs; ++k) {
      if (equation.a[k].count == 0) continue;
      add({m, simulating ? filter.result(k - first) : filter.channel(k), -1, false, false, simulating}, equation.a[k],
          -1);
    }
    for (Index j = 0; j < layout.inputs; ++j) {
      if (equation.b[j].count > 0) input_slopes_.push_back(length(lags_));
      add({m, filter.channel(layout.outputs + j), equation.f[j].count > 0 ? j : -1}, equation.b[j], 1);
    }
    add({m, simulating ? nullptr : filter.result(m), -1, true}, equation.c, 1);
    add({m, simulating ? nullptr : filter.disturbance(m), -1, true}, equation.d, -1);
    for (Index j = 0; j < layout.inputs; ++j) {
      if (equation.f[j].count > 0) add({m, filter.response(m, j), j, false, false, true}, equation.f[j], -1);
    }
  }
  lags_.push_back({0, 1});
  windows_ = Windows(window_count_, history, chunk);
  signals_.assign(outputs.size(), Signals(lags_.size()));
  for (Index m = 0; m < length(outputs); ++m) signals_[m].back() = simulating ? basics_[kErrors + m] : filter.result(m);
}

void PolynomialSlopes::add(Slope slope, Lags lags, double sign) {
  if (lags.count == 0) return;
  const Index output = outputs_[slope.member];
  const bool has_numerator = !slope.after_noise && layout_.noise_memory(output) > 0;
  const bool filtered = simulating_ || slope.f_input >= 0 || has_numerator || layout_.equations[output].c.count > 0;
  if (filtered && slope.from != nullptr) {
    slope.window = window_count_;
    window_count_ += 1 + streams();
  }
  signs_.segment(column_count(lags_), lags.count).setConstant(sign);
  slopes_.push_back(slope);
  lags_.push_back(lags);
}

void PolynomialSlopes::set_parameters(const Vector& parameters, bool measured) {
  measured_ = measured;
  for (Index m = 0; m < length(outputs_); ++m) {
    const Equation& equation = layout_.equations[outputs_[m]];
    const Term poles = mixing_ ? Term{} : simulating_ ? equation.a[outputs_[m]] : equation.c;
    divisors_[m][0].set_coefficients(parameters.data() + poles.offset, poles.count);
    for (Index j = 0; j < layout_.inputs; ++j) {
      const Term& f = equation.f[j];
      if (f.count == 0) continue;
      const Vector both = multiply(monic(poles.of(parameters)), monic(f.of(parameters)));
      divisors_[m][1 + j].set_coefficients(both.data() + 1, both.size() - 1);
    }
    const Index memory = simulating_ ? 0 : layout_.noise_memory(outputs_[m]);
    if (memory > 0) numerators_[m] = noise_divisor(layout_, outputs_[m], parameters).tail(memory);
  }
}

void PolynomialSlopes::restart(bool with_start) {
  basics_.restart();
  windows_.restart();
  basics_[kPulse][0] = 1;
  time_ = 0;
  transients_ = 0;
  for (Slope& slope : slopes_) {
    slope.alive = slope.from != nullptr && (with_start || !slope.is_start);
    slope.peak = 0;
    transients_ += slope.alive && slope.is_start ? 1 : 0;
  }
}

const Recursion& PolynomialSlopes::divisor(const Slope& slope) const {
  return divisors_[slope.member][1 + slope.f_input];
}

void PolynomialSlopes::run_slope(Slope& slope, Index count) {
  double* out = windows_[slope.window];
  const double* from = slope.from;
  if (measured_ && slope.is_response) {
    const double* missed = simulating_ ? basics_[kErrors + slope.member] : filter_.disturbance(slope.member);
    const Index span = history_ + count;
    Samples(basics_[kSpare] - history_, span) =
        ConstSamples(from - history_, span) + ConstSamples(missed - history_, span);
    from = basics_[kSpare];
  }
  const Vector& numerator = numerators_[slope.member];
  if (!slope.after_noise && numerator.size() > 0) {
    convolve(numerator.data(), numerator.size(), 1, from - 1, from, out, count);
    from = out;
  }
  divisor(slope).apply(from, out, count);
  if (!mixing_) return;
  std::vector<double*> spread(outputs_.size());
  for (Index m = 0; m < streams(); ++m) {
    spread[m] = windows_[slope.window + 1 + m];
    Samples(spread[m], count) = (m == slope.member ? 1 : 0) * ConstSamples(out, count);
  }
  filter_.solve_a(spread.data(), {0, count});
}

void PolynomialSlopes::run(Index count) {
  for (Index m = 0; m < length(outputs_) && simulating_; ++m) {
    Samples(basics_[kErrors + m], count) =
        ConstSamples(filter_.channel(outputs_[m]), count) - ConstSamples(filter_.result(m), count);
  }
  for (Index s = 0; s < length(slopes_); ++s) {
    Slope& slope = slopes_[s];
    if (slope.alive && slope.window >= 0) run_slope(slope, count);
    for (Index m = 0; m < length(outputs_); ++m) {
      const bool reaches = slope.alive && (mixing_ || m == slope.member);
      signals_[m][s] = !reaches           ? nullptr
                       : slope.window < 0 ? slope.from
                                          : windows_[slope.window + (mixing_ ? 1 + m : 0)];
    }
  }
}

void PolynomialSlopes::advance(Index count) {
  for (Index s = 0; s < length(slopes_); ++s) {
    Slope& slope = slopes_[s];
    if (!slope.alive || !slope.is_start) continue;
    const Index recent = std::min(count, history_);
    double latest = 0;
    for (const Signals& signals : signals_) {
      if (signals[s] == nullptr) continue;
      if (time_ == 0) slope.peak = std::max(slope.peak, ConstSamples(signals[s], count).cwiseAbs().maxCoeff());
      latest = std::max(latest, ConstSamples(signals[s] + count - recent, recent).cwiseAbs().maxCoeff());
    }
    slope.alive = latest > kDecayed * slope.peak;
    transients_ -= slope.alive ? 0 : 1;
  }
  basics_.advance(count);
  windows_.advance(count);
  basics_[kPulse][0] = 0;
  time_ += count;
}

}  // namespace regid
