// The x86-64 micro-architecture level of this processor. Only baseline code may include this.
#pragma once

#if defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace regid {

#if defined(_M_X64) || defined(__x86_64__)

// 4 for AVX-512, 3 for AVX2 with FMA, else 1. The operating system must save the wide registers too.
inline int isa_level() {
  struct Registers {
    unsigned eax, ebx, ecx, edx;
  };
  const auto cpuid = [](unsigned leaf) {
    Registers r{};
#if defined(_M_X64)
    __cpuidex(reinterpret_cast<int*>(&r), static_cast<int>(leaf), 0);
#else
    __cpuid_count(leaf, 0, r.eax, r.ebx, r.ecx, r.edx);
#endif
    return r;
  };
  const auto has = [](unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; };
  constexpr unsigned kFmaMovbeOsxsaveAvxF16c = 1U << 12U | 1U << 22U | 1U << 27U | 1U << 28U | 1U << 29U;
  constexpr unsigned kBmiAvx2Bmi2 = 1U << 3U | 1U << 5U | 1U << 8U;
  constexpr unsigned kLzcnt = 1U << 5U;
  constexpr unsigned kAvx512FDqCdBwVl = 1U << 16U | 1U << 17U | 1U << 28U | 1U << 30U | 1U << 31U;
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, kFmaMovbeOsxsaveAvxF16c)) return 1;
#if defined(_M_X64)
  const auto saved = static_cast<unsigned>(_xgetbv(0));
#else
  unsigned saved = 0;
  __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");
#endif
  if (!has(saved, 0x06) || !has(cpuid(7).ebx, kBmiAvx2Bmi2) || !has(cpuid(0x80000001).ecx, kLzcnt)) return 1;
  return has(saved, 0xe6) && has(cpuid(7).ebx, kAvx512FDqCdBwVl) ? 4 : 3;
}

#else

inline int isa_level() { return 1; }

#endif

}  // namespace regid
