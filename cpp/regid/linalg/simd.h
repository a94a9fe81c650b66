// The widest vector register of this build, through Eigen's packet layer.
#pragma once

#include "regid/linalg/types.h"

namespace regid::simd {

using Packet = Eigen::internal::packet_traits<double>::type;
inline constexpr Index kWidth = Eigen::internal::packet_traits<double>::size;

inline Packet load(const double* from) { return Eigen::internal::ploadu<Packet>(from); }
inline void store(double* to, const Packet& value) { Eigen::internal::pstoreu(to, value); }
inline Packet broadcast(double value) { return Eigen::internal::pset1<Packet>(value); }
inline Packet add(const Packet& a, const Packet& b) { return Eigen::internal::padd(a, b); }
inline Packet subtract(const Packet& a, const Packet& b) { return Eigen::internal::psub(a, b); }
inline Packet multiply(const Packet& a, const Packet& b) { return Eigen::internal::pmul(a, b); }
inline Packet divide(const Packet& a, const Packet& b) { return Eigen::internal::pdiv(a, b); }
inline Packet exp(const Packet& a) { return Eigen::internal::pexp(a); }
inline double sum(const Packet& value) { return Eigen::internal::predux(value); }

// a * b + c.
inline Packet multiply_add(const Packet& a, const Packet& b, const Packet& c) {
  return Eigen::internal::pmadd(a, b, c);
}

// Calls body(0), ..., body(Count - 1) without a loop, so that arrays of packets stay in registers.
template <class Body, Index... I>
EIGEN_ALWAYS_INLINE void unroll(const Body& body, std::integer_sequence<Index, I...> /*indices*/) {
  (body(I), ...);
}

template <Index Count, class Body>
EIGEN_ALWAYS_INLINE void unroll(const Body& body) {
  unroll(body, std::make_integer_sequence<Index, Count>());
}

}  // namespace regid::simd
