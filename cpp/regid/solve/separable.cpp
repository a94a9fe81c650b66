#include "regid/solve/separable.h"

namespace regid {

double duality_gap(const Separable& terms, const Indices& unknowns, const ConstVectorView& x, const Vector& pulls,
                   double loss) {
  const auto bound_ahead = [&](Index i) { return pulls[i] > 0 ? terms.upper[i] : terms.lower[i]; };
  double share = 1;
  for (const Index i : unknowns) {
    if (2 * share * std::abs(pulls[i]) <= terms.l1(i)) continue;
    if (terms.damping(i) > 0 || terms.l1(i) == 0 || std::isfinite(bound_ahead(i))) continue;
    share = std::min(share, terms.l1(i) / (2 * std::abs(pulls[i])));
  }
  double gap = square(1 - share) * loss;
  for (const Index i : unknowns) {
    const double pull = share * pulls[i];
    if (x[i] == 0 && 2 * std::abs(pull) <= terms.l1(i)) continue;
    // Where the conjugate's supremum lies. An unknown with no terms at all has no pull but rounding.
    double best = terms.l1(i) > 0 ? std::clamp(0.0, terms.lower[i], terms.upper[i]) : x[i];
    if (terms.damping(i) > 0) {
      best = terms.minimiser(i, 0, pull);
    } else if (2 * std::abs(pull) > terms.l1(i) && std::isfinite(bound_ahead(i))) {
      best = bound_ahead(i);
    }
    gap += std::max(terms.value(i, x[i]) - terms.value(i, best) + 2 * pull * (best - x[i]), 0.0);
  }
  return gap;
}

}  // namespace regid
