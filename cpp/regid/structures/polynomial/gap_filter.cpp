#include "regid/structures/polynomial/gap_filter.h"

#include "regid/linalg/polynomials.h"

namespace regid {
namespace {

// The disturbance v has A D v = C e.
Index state_count(const Layout& layout, Index output) {
  const Equation& equation = layout.equations[output];
  return std::max(equation.a[output].count + layout.noise_memory(output), equation.c.count);
}

Vector own_a(const Layout& layout, Index output, const Vector& parameters) {
  return monic(layout.equations[output].a[output].of(parameters));
}

Vector delayed(const Vector& polynomial, Index lag) { return multiply(Vector::Unit(lag + 1, lag), polynomial); }

}  // namespace

bool GapFilter::is_needed(const Layout& layout, Index output) { return state_count(layout, output) > 0; }

GapFilter::Parts::Parts(Index states, const Vector& poles, const Vector& zeros)
    : feedback(Vector::Zero(states)), covariance(Matrix::Zero(states + 1, states + 1)) {
  feedback.head(poles.size() - 1) = -poles.tail(poles.size() - 1);
  gain = feedback;
  gain.head(zeros.size() - 1) += zeros.tail(zeros.size() - 1);
}

GapFilter::GapFilter(const Layout& layout, Index output, const Vector& parameters)
    : own_(state_count(layout, output),
           multiply(own_a(layout, output, parameters), noise_divisor(layout, output, parameters)),
           monic(layout.equations[output].c.of(parameters))),
      shift_(Matrix::Zero(1, own_.gain.size() + 1)) {}

GapFilter::GapFilter(const Layout& layout, Index output, const Vector& parameters, const Vector& signs)
    : GapFilter(layout, output, parameters) {
  shift_.setZero(signs.size(), shift_.cols());
  const Equation& equation = layout.equations[output];
  const Vector none = Vector::Zero(1);
  const auto add = [&](const Term& term, const Vector& poles, const Vector& zeros) {
    for (Index k = 0; k < term.count; ++k) {
      Parts& slope = slopes_.emplace_back(own_.gain.size(), delayed(poles, k + 1), delayed(zeros, k + 1));
      slope.column = signs.size() - 1 - equation.parameters.end + term.offset + k;
      slope.sign = signs[slope.column];
    }
  };
  const Vector a = own_a(layout, output, parameters);
  add(equation.a[output], noise_divisor(layout, output, parameters), none);
  add(equation.c, none, Vector::Ones(1));
  add(equation.d, layout.integrate_noise ? differenced(a) : a, none);
}

void GapFilter::restart() {
  own_.covariance.setZero();
  for (Parts& slope : slopes_) slope.covariance.setZero();
  shift_.setZero();
  largest_ = 0;
  idle_ = true;
}

// The derivative of each line of step().
void GapFilter::step_slope(Parts& slope, double error, double innovation, bool observed) {
  const Index n = own_.gain.size();
  const double spread = variance();
  const double corner = own_.covariance(0, 0);
  const double change = slope.covariance(0, 0);
  const Vector& f = own_.feedback;
  const Vector& k = own_.kalman_gain;
  slope.carried = slope.covariance.col(0).tail(n);
  slope.kalman_gain =
      (observed ? 1 / spread : 0) * (change * (f - k) + corner * slope.feedback + slope.carried + slope.gain);
  const auto half = [&](Index i, Index j) {
    return change / 2 * (f[i] * f[j] - k[i] * k[j]) + slope.feedback[i] * (corner * f[j] + own_.carried[j]) +
           f[i] * slope.carried[j] + slope.gain[i] * own_.gain[j] - spread * slope.kalman_gain[i] * k[j];
  };
  for (Index j = 0; j < n; ++j) {
    const double push =
        slope.feedback[j] * first_[first_.size() - 1] + slope.kalman_gain[j] * innovation - slope.gain[j] * error;
    shift_(slope.column, j) -= slope.sign * push;
    for (Index i = j; i < n; ++i) slope.covariance(i, j) = slope.covariance(i + 1, j + 1) + half(i, j) + half(j, i);
  }
}

void GapFilter::step(const ConstVectorView& row, const ConstVectorView& innovation, bool observed) {
  if (idle_ && observed) return;
  idle_ = false;
  const Index n = own_.gain.size();
  const Index last = row.size() - 1;
  const double spread = variance();
  const double corner = own_.covariance(0, 0);
  const Vector& f = own_.feedback;
  const Vector& g = own_.gain;
  const Vector& carried = own_.carried = own_.covariance.col(0).tail(n);
  const Vector& k = own_.kalman_gain = (observed ? 1 / spread : 0) * (corner * f + carried + g);
  first_ = shift_.col(0);
  for (Index j = 0; j < n; ++j) shift_.col(j) = shift_.col(j + 1) + f[j] * first_ - g[j] * row + k[j] * innovation;
  for (Parts& slope : slopes_) step_slope(slope, row[last], innovation[last], observed);
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) {
      own_.covariance(i, j) = own_.covariance(i + 1, j + 1) + (corner * f[j] + carried[j]) * f[i] + f[j] * carried[i] +
                              g[i] * g[j] - spread * k[i] * k[j];
    }
  }
  // Rounding keeps the covariance from vanishing by itself.
  const double size = shift_.row(last).squaredNorm();
  largest_ = std::max(largest_, size);
  if (observed && own_.covariance.trace() < 1e-12 && size <= 1e-16 * largest_) restart();
}

}  // namespace regid
