// The nonlinear part g(x) of a static function, with its slopes. Every model and regression that has one runs it here.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

class Mapping {
 public:
  enum class Kind {
    kNone,
    kSigmoid,     // sum of a (1 / (1 + exp(-w' x - c)) - 1 / 2), with the parameters a, c, and w feature by feature
    kWavelet,     // sum of a (d - r) exp(-r / 2) / d with r = |s x - c|^2 over d features; a, s, and c likewise
    kMonomials,   // the products of two and more features, by rising degree
    kHinges,      // sum of a |x - knot|, of one feature
    kSaturation,  // x kept between two parameters
    kDeadZone,    // x less that
  };

  // `count` is that of the units, or the degree.
  Mapping(Kind kind, Index features, Index count, Vector knots);

  Kind kind() const { return kind_; }
  Index size() const { return size_; }

  void set_parameters(const ConstVectorView& parameters);
  // Either kind of slope may be null.
  double evaluate(const double* x, double* by_parameters, double* by_features);

 private:
  double sigmoids(const double* x, double* by_parameters, double* by_features);
  double wavelets(const double* x, double* by_parameters, double* by_features);
  double monomials(const double* x, double* by_parameters, double* by_features);

  // Term `features + k` is an earlier term times a feature.
  struct Product {
    Index parent;
    Index feature;
  };

  Kind kind_;
  Index features_;
  Index units_ = 0;
  Index size_ = 0;
  Vector knots_;
  std::vector<Product> products_;
  Indices used_;  // the products that those with a coefficient need
  Vector parameters_;
  Matrix weights_;  // of a network: (padded units, 2 + features)
  Matrix slopes_;   // by those
  Vector terms_;
  Vector pulls_;
};

}  // namespace regid
