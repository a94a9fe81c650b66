#include "regid/linalg/outer_products.h"

#include "regid/linalg/simd.h"

namespace regid {
namespace {

// With two packets down, a tile takes half of the vector registers.
constexpr Index kAcross = simd::kWidth == 8 ? 8 : 4;

template <Index Down>
void add_tile(const double* down, const double* across, Index stride, Index count, double* gram) {
  simd::Packet sums[Down * kAcross];
  simd::unroll<Down * kAcross>([&](Index k) { sums[k] = simd::broadcast(0); });
  for (Index t = 0; t < count; ++t, down += stride, across += stride) {
    simd::Packet values[Down];
    simd::unroll<Down>([&](Index i) { values[i] = simd::load(down + i * simd::kWidth); });
    simd::unroll<kAcross>([&](Index j) {
      const simd::Packet factor = simd::broadcast(across[j]);
      simd::unroll<Down>(
          [&](Index i) { sums[j * Down + i] = simd::multiply_add(values[i], factor, sums[j * Down + i]); });
    });
  }
  simd::unroll<Down * kAcross>([&](Index k) {
    double* to = gram + k / Down * stride + k % Down * simd::kWidth;
    simd::store(to, simd::add(simd::load(to), sums[k]));
  });
}

}  // namespace

void add_outer_products(Matrix& gram, const Matrix& block, Index count) {
  const Index size = block.rows();
  for (Index j = 0; j < size; j += kAcross) {
    Index i = j;
    for (; i + 2 * simd::kWidth <= size; i += 2 * simd::kWidth)
      add_tile<2>(&block(i, 0), &block(j, 0), size, count, &gram(i, j));
    if (i < size) add_tile<1>(&block(i, 0), &block(j, 0), size, count, &gram(i, j));
  }
}

}  // namespace regid
