#include "regid/structures/polynomial/polynomial_filter.h"

namespace regid {

PolynomialFilter::PolynomialFilter(const Layout& layout, Indices outputs, bool simulating, Index history, Index chunk)
    : layout_(layout),
      outputs_(std::move(outputs)),
      simulating_(simulating),
      members_(outputs_.size()),
      windows_(assign_windows(), history, chunk) {
  for (const Member& member : members_) results_.push_back(windows_[member.result]);
}

Index PolynomialFilter::assign_windows() {
  Index count = layout_.outputs + layout_.inputs;
  for (Index m = 0; m < length(members_); ++m) {
    const Equation& equation = layout_.equations[outputs_[m]];
    Member& member = members_[m];
    if (equation.has_f()) member.responses.resize(layout_.inputs);
    for (Index j = 0; j < length(member.responses); ++j)
      member.responses[j].window = equation.f[j].count > 0 ? count++ : -1;
    member.sum = count++;
    member.disturbance = !simulating_ && layout_.integrate_noise ? count++ : member.sum;
    member.result = !simulating_ && equation.c.count + equation.d.count > 0 ? count++ : member.disturbance;
  }
  return count;
}

void PolynomialFilter::set_parameters(const Vector& parameters) {
  parameters_ = parameters.data();
  for (Index m = 0; m < length(members_); ++m) {
    const Equation& equation = layout_.equations[outputs_[m]];
    const Term& poles = simulating_ ? equation.a[outputs_[m]] : equation.c;
    members_[m].recursion.set_coefficients(parameters_ + poles.offset, poles.count);
    for (Index j = 0; j < length(members_[m].responses); ++j) {
      members_[m].responses[j].f.set_coefficients(parameters_ + equation.f[j].offset, equation.f[j].count);
    }
  }
}

void PolynomialFilter::restart(const std::vector<Source>& sources, const double* values) {
  sources_ = &sources;
  values_ = values;
  time_ = 0;
  windows_.restart();
}

void PolynomialFilter::advance(Index count) {
  windows_.advance(count);
  time_ += count;
}

void PolynomialFilter::inject(Port port, Index output, Index input, double sign, double* signal, Span rows) const {
  for (const Source& source : *sources_) {
    if (source.port != port || source.output != output || source.input != input) continue;
    const double* values = values_ + source.offset;
    if (source.constant) {
      if (*values != 0) Samples(signal + rows.begin, rows.size()).array() += sign * *values;
      continue;
    }
    const Index first = source.times.first - time_;
    for (Index t = std::max(rows.begin, first); t < std::min(rows.end, first + source.times.count); ++t) {
      signal[t] += sign * values[t - first];
    }
  }
}

void PolynomialFilter::sum_equation(Index member, Span rows, bool with_inputs) {
  const Index output = outputs_[member];
  const Equation& equation = layout_.equations[output];
  const double sign = simulating_ ? 1 : -1;
  const Index count = rows.size();
  double* sum = windows_[members_[member].sum] + rows.begin;
  const double* so_far = simulating_ ? nullptr : channel(output) + rows.begin;
  const auto add_term = [&](const Term& term, Index taps, Index c, double factor, const double* base, double* out) {
    convolve(parameters_ + term.offset, taps, factor, channel(c) + rows.begin - (taps > 0 ? term.first : 0), base, out,
             count);
  };
  for (Index k = 0; k < layout_.outputs && !simulating_; ++k) {
    if (equation.a[k].count == 0) continue;
    add_term(equation.a[k], equation.a[k].count, k, 1, so_far, sum);
    so_far = sum;
  }
  for (Index j = 0; j < layout_.inputs; ++j) {
    const Index taps = with_inputs ? equation.b[j].count : 0;
    if (equation.f[j].count > 0) {
      double* w = response(member, j);
      add_term(equation.b[j], taps, layout_.outputs + j, 1, nullptr, w + rows.begin);
      inject(Port::kChannel, output, j, 1, w, rows);
      members_[member].responses[j].f.apply(w + rows.begin, w + rows.begin, count);
      convolve(&sign, 1, 1, w + rows.begin, so_far, sum, count);
    } else if (taps > 0) {
      add_term(equation.b[j], taps, layout_.outputs + j, sign, so_far, sum);
    } else {
      continue;
    }
    so_far = sum;
  }
  if (so_far != sum) convolve(nullptr, 0, 1, sum, so_far, sum, count);
  inject(Port::kEquation, output, 0, sign, sum - rows.begin, rows);
}

void PolynomialFilter::filter_noise(Index member, Span rows) {
  const Term& d = layout_.equations[outputs_[member]].d;
  double* v = disturbance(member) + rows.begin;
  double* e = result(member) + rows.begin;
  if (layout_.integrate_noise) {
    const double* sum = windows_[members_[member].sum] + rows.begin;
    Samples(v, rows.size()) = ConstSamples(sum, rows.size()) - ConstSamples(sum - 1, rows.size());
  }
  if (e != v) convolve(parameters_ + d.offset, d.count, 1, v - 1, v, e, rows.size());
  inject(Port::kNoise, outputs_[member], 0, -1, result(member), rows);
  members_[member].recursion.apply(e, e, rows.size());
}

void PolynomialFilter::run(Span rows, bool with_inputs) {
  for (Index m = 0; m < length(members_); ++m) {
    sum_equation(m, rows, with_inputs);
    if (!simulating_) filter_noise(m, rows);
  }
  if (simulating_) solve_a(results_.data(), rows);
}

void PolynomialFilter::solve_a(double* const* signals, Span rows) const {
  if (!layout_.coupled) {
    for (Index m = 0; m < length(members_); ++m) {
      members_[m].recursion.apply(signals[m] + rows.begin, signals[m] + rows.begin, rows.size());
    }
    return;
  }
  for (Index t = rows.begin; t < rows.end; ++t) {
    for (Index i = 0; i < layout_.outputs; ++i) {
      double value = signals[i][t];
      for (Index k = 0; k < layout_.outputs; ++k) {
        const Term& term = layout_.equations[i].a[k];
        const double* a = parameters_ + term.offset;
        const double* past = signals[k] + t - 1;
        double sum = 0;
        for (Index lag = term.count - 1; lag >= 0; --lag) sum += a[lag] * past[-lag];
        value -= sum;
      }
      signals[i][t] = value;
    }
  }
}

}  // namespace regid
