// The array types and constants that the whole core shares.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace regid {

using Index = Eigen::Index;
using Indices = std::vector<Index>;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using VectorView = Eigen::Ref<Vector>;
using MatrixView = Eigen::Ref<Matrix>;
using ConstVectorView = Eigen::Ref<const Vector>;
using ConstMatrixView = Eigen::Ref<const Matrix>;
using Samples = Eigen::Map<Vector>;
using ConstSamples = Eigen::Map<const Vector>;

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kTiny = 1e-300;
inline constexpr double kPi = 3.14159265358979323846;

// The rows [begin, end).
struct Span {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
};

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

inline double real(Index count) { return static_cast<double>(count); }

inline double square(double x) { return x * x; }

// The indices as a subscript of a vector. Eigen would copy a std::vector.
inline Eigen::Map<const Eigen::Array<Index, Eigen::Dynamic, 1>> listed(const Indices& indices) {
  return {indices.data(), length(indices)};
}

// first, first + 1, ..., first + count - 1.
inline Indices index_range(Index first, Index count) {
  Indices indices(count);
  for (Index i = 0; i < count; ++i) indices[i] = first + i;
  return indices;
}

}  // namespace regid
