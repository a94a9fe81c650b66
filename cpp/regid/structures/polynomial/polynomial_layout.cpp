#include "regid/structures/polynomial/polynomial_layout.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/polynomials.h"

namespace regid {

Index Equation::direct_reach() const {
  Index reach = 0;
  for (const Term& term : a) reach = std::max(reach, term.count);
  for (Index j = 0; j < length(b); ++j) reach = std::max(reach, f[j].count == 0 ? b[j].last() : 0);
  return reach;
}

bool Equation::has_f() const {
  return std::any_of(f.begin(), f.end(), [](const Term& term) { return term.count > 0; });
}

Layout::Layout(const Orders& na, const Orders& nb, const Orders& nk, const Orders& nc, const Orders& nd,
               const Orders& nf, bool integrate)
    : outputs(na.rows()), inputs(nb.cols()), integrate_noise(integrate), equations(outputs) {
  const auto next = [&](Index first, Index count) {
    const Term term{{first, count}, parameters};
    parameters += count;
    history = std::max(history, term.last());
    return term;
  };
  for (Index i = 0; i < outputs; ++i) {
    Equation& equation = equations[i];
    equation.parameters.begin = parameters;
    for (Index k = 0; k < outputs; ++k) equation.a.push_back(next(1, na(i, k)));
    for (Index j = 0; j < inputs; ++j) equation.b.push_back(next(nk(i, j), nb(i, j)));
    equation.c = next(1, nc(i));
    equation.d = next(1, nd(i));
    for (Index j = 0; j < inputs; ++j) equation.f.push_back(next(1, nf(i, j)));
    equation.parameters.end = parameters;
    history = std::max(history, noise_memory(i));
    coupled = coupled || na.row(i).sum() > na(i, i);
    is_arx = is_arx && nc(i) + noise_memory(i) == 0 && !equation.has_f();
  }
}

Vector noise_divisor(const Layout& layout, Index output, const Vector& parameters) {
  const Vector d = monic(layout.equations[output].d.of(parameters));
  return layout.integrate_noise ? differenced(d) : d;
}

// The state of A y = 0 is the recent past of each output.
Eigen::VectorXcd a_roots(const Layout& layout, const Vector& parameters) {
  Indices first(layout.outputs + 1, 0);
  for (Index k = 0; k < layout.outputs; ++k) {
    Index depth = 0;
    for (const Equation& equation : layout.equations) depth = std::max(depth, equation.a[k].count);
    first[k + 1] = first[k] + depth;
  }
  if (first.back() == 0) return {};
  Matrix companion = Matrix::Zero(first.back(), first.back());
  for (Index i = 0; i < layout.outputs; ++i) {
    for (Index k = 0; k < layout.outputs && first[i + 1] > first[i]; ++k) {
      const Term& term = layout.equations[i].a[k];
      companion.row(first[i]).segment(first[k], term.count) = -term.of(parameters);
    }
    for (Index row = first[i] + 1; row < first[i + 1]; ++row) companion(row, row - 1) = 1;
  }
  return eigenvalues(companion);
}

bool a_within(const Layout& layout, const Vector& parameters, const Indices& outputs, double radius) {
  if (layout.coupled) return (a_roots(layout, parameters).array().abs() < radius).all();
  return std::all_of(outputs.begin(), outputs.end(),
                     [&](Index i) { return roots_within(layout.equations[i].a[i].of(parameters), radius); });
}

bool is_stable(const Layout& layout, const Vector& parameters) {
  for (const Equation& equation : layout.equations) {
    for (const Term& term : equation.f) {
      if (!roots_within(term.of(parameters), 1)) return false;
    }
  }
  return a_within(layout, parameters, index_range(0, layout.outputs), 1);
}

}  // namespace regid
