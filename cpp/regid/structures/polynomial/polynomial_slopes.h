// The derivatives of a polynomial model's predictions, chunk by chunk.
//
// Those by one polynomial are shifted copies of one filtered signal. With N = D / C when predicting, and A^-1 when
// simulating, the signals are
//
//   A: -N y    B: N u / F    F: -N w / F    C: e / C    D: -v / C,
//
// and likewise a pulse for each start and a step for each offset.
#pragma once

#include "regid/structures/polynomial/polynomial_filter.h"

namespace regid {

class PolynomialSlopes {
 public:
  // The columns are: the sources' values, the outputs' parameters, and the error. The filter must be for these outputs.
  PolynomialSlopes(const Layout& layout, const Indices& outputs, bool simulating, const std::vector<Source>& sources,
                   PolynomialFilter& filter, Index history, Index chunk);

  const std::vector<Lags>& lags() const { return lags_; }

  // Which of those belong to B.
  const Indices& input_slopes() const { return input_slopes_; }

  // By column: the signals are kept without the signs above.
  const Vector& signs() const { return signs_; }

  // With `measured`, measured outputs stand in for modelled ones in the derivatives by poles. A full step on those is
  // a Steiglitz-McBride iteration.
  void set_parameters(const Vector& parameters, bool measured);

  void restart(bool with_start);

  // Follows the filter's run of the same rows.
  void run(Index count);
  void advance(Index count);

  // Whether the start still has an effect.
  bool in_transient() const { return transients_ > 0; }

  // Of one output of the group.
  const Signals& signals(Index member) const { return signals_[member]; }
  const double* error(Index member) const { return signals_[member].back(); }

 private:
  struct Slope {
    Index member = 0;
    const double* from = nullptr;
    Index f_input = -1;        // the input whose F divides it
    bool after_noise = false;  // whether it passes 1 / C alone
    bool is_start = false;
    bool is_response = false;  // whether `from` is a modelled response, for which a measured one can stand in
    Index window = -1;         // -1 if it is not filtered
    bool alive = true;
    double peak = 0;
  };

  void add(Slope slope, Lags lags, double sign);
  void run_slope(Slope& slope, Index count);
  const Recursion& divisor(const Slope& slope) const;
  Index streams() const { return mixing_ ? length(outputs_) : 0; }

  const Layout& layout_;
  Indices outputs_;
  bool simulating_;
  bool mixing_;  // a coupled simulation spreads every derivative over all outputs
  PolynomialFilter& filter_;
  Index history_;
  std::vector<Slope> slopes_;
  std::vector<Lags> lags_;
  Indices input_slopes_;
  Vector signs_;
  Windows basics_;  // a pulse, a step, a spare signal, and each output's simulation error
  Windows windows_{0, 0, 0};
  Index window_count_ = 0;
  std::vector<Signals> signals_;
  std::vector<Vector> numerators_;                // by member: D without its leading one
  std::vector<std::vector<Recursion>> divisors_;  // by member: C or A, then that times each F
  bool measured_ = false;
  Index transients_ = 0;
  Index time_ = 0;
};

}  // namespace regid
