// The difference equations of a polynomial model, chunk by chunk. Every simulation and prediction runs through here.
//
//   F w = B u + (channel sources)
//   simulating:  A y = sum w + (equation sources)
//   predicting:  v = A y - sum w - (equation sources),  C e = D v - (noise sources)
#pragma once

#include "regid/linalg/filters.h"
#include "regid/linalg/windows.h"
#include "regid/structures/polynomial/polynomial_layout.h"

namespace regid {

enum class Port { kEquation, kChannel, kNoise };

// Values added to one of the equations: a start, at a few samples, or an offset, at all of them.
struct Source {
  Port port = Port::kEquation;
  Index output = 0;
  Index input = 0;  // of a channel
  Lags times;
  Index offset = 0;  // of its first value
  bool constant = false;
};

class PolynomialFilter {
 public:
  // To simulate a coupled model, `outputs` are all of them. `history` is at least the layout's.
  PolynomialFilter(const Layout& layout, Indices outputs, bool simulating, Index history, Index chunk);

  // The parameters and the sources with their values must outlive their use.
  void set_parameters(const Vector& parameters);
  void restart(const std::vector<Source>& sources, const double* values);

  // The caller fills the chunk of each channel that is used: the outputs, then the inputs.
  double* channel(Index c) { return windows_[c]; }

  // Computes rows of the present chunk. Without inputs, they count as zero.
  void run(Span rows, bool with_inputs = true);
  void advance(Index count);

  // By position in `outputs`: the simulated output, or the prediction error.
  double* result(Index member) { return windows_[members_[member].result]; }

  // While predicting: v, differenced if the noise is integrated.
  double* disturbance(Index member) { return windows_[members_[member].disturbance]; }

  // w, of an input that has an F.
  double* response(Index member, Index input) { return windows_[members_[member].responses[input].window]; }

  // signals <- A^-1 signals, for one signal per member.
  void solve_a(double* const* signals, Span rows) const;

 private:
  struct Response {
    Index window = -1;
    Recursion f;
  };
  struct Member {
    std::vector<Response> responses;  // by input; empty without any F
    Index sum = 0;
    Index disturbance = 0;
    Index result = 0;
    Recursion recursion;  // 1 / A when simulating, 1 / C when predicting
  };

  Index assign_windows();
  void inject(Port port, Index output, Index input, double sign, double* signal, Span rows) const;
  void sum_equation(Index member, Span rows, bool with_inputs);
  void filter_noise(Index member, Span rows);

  const Layout& layout_;
  Indices outputs_;
  bool simulating_;
  std::vector<Member> members_;
  Windows windows_;
  std::vector<double*> results_;
  const double* parameters_ = nullptr;
  const std::vector<Source>* sources_ = nullptr;
  const double* values_ = nullptr;
  Index time_ = 0;  // of the chunk's first row
};

}  // namespace regid
