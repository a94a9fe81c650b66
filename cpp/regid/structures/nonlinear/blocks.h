// Hammerstein-Wiener models: a static function of each input, linear filters B / F, and a static function of each sum.
#pragma once

#include "regid/structures/dynamics/system.h"
#include "regid/structures/nonlinear/mapping.h"
#include "regid/structures/polynomial/polynomial_layout.h"

namespace regid {

// A static function of one signal's deviation d from its centre, in that signal's units.
//
//   flexible:              scale (l x + g(x)) for x = d / scale, with l as the first parameter
//   saturation, dead zone: g(centre + d) - centre, with limits in the signal's own units
class Block {
 public:
  Block(Mapping mapping, double centre, double scale) : mapping_(std::move(mapping)), centre_(centre), scale_(scale) {}

  Index size() const { return mapping_.size() + (is_flexible() ? 1 : 0); }
  bool is_saturation() const { return mapping_.kind() == Mapping::Kind::kSaturation; }
  // False if its limits have crossed.
  bool set_parameters(const ConstVectorView& parameters);
  // `by_parameters` may be null.
  double evaluate(double deviation, double* by_parameters, double& slope);

 private:
  bool is_flexible() const {
    return mapping_.kind() != Mapping::Kind::kNone && !is_saturation() && mapping_.kind() != Mapping::Kind::kDeadZone;
  }

  Mapping mapping_;
  double centre_;
  double scale_;
  double linear_ = 1;
};

// The parameters are those of the layout, of each input's block, and of each output's.
struct BlockModel {
  Layout layout;
  std::vector<Block> blocks;  // the inputs', then the outputs'
  Vector centres;             // by channel: the outputs, then the inputs
  Vector levels;              // by output: added before a saturation, and after any other block
  bool has_levels = false;
};

// The start holds what the past still adds to each filter. Zero is rest with the inputs at their centres.
class BlockDynamics final : public Dynamics {
 public:
  explicit BlockDynamics(BlockModel model);

  bool set_parameters(const Vector& parameters) override;
  void differentiate(const Objective& objective) override { free_ = objective.free; }
  void restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) override;
  void run(Span rows, Matrix& predictions, Matrix& slopes) override;

 private:
  struct Filter {
    Index output;
    Index input;
    Index first;  // of its states
    Index states;
    Vector b;  // by lag, to `states`
    Vector f;
  };

  template <bool WithSlopes>
  void run_rows(Span rows, Matrix& predictions, Matrix& slopes);
  template <bool WithSlopes>
  void step(const Filter& filter);
  // Adds slopes by the parameters from `first` on to those by the unknowns.
  void scatter(const double* own, Index first, Index count, double* slopes) const;

  BlockModel model_;
  std::vector<Filter> filters_;
  Indices firsts_;  // of each block's parameters
  Indices free_;
  Indices places_;  // by parameter: its slope, or -1
  const Stretch* stretch_ = nullptr;
  Vector levels_;
  Vector rests_;  // what each input's block gives at the centre
  Matrix rest_slopes_;
  Vector values_;    // of the states, each input's block, each output's sum, and one filter's output
  Matrix tangents_;  // of the same
  Vector own_slopes_;
};

class BlockSystem final : public System {
 public:
  BlockSystem(BlockModel model, Vector parameters);

  std::unique_ptr<Dynamics> dynamics(bool simulating, bool levels) const override;

 private:
  BlockModel model_;
  Vector parameters_;
};

}  // namespace regid
