// Decaying tails reach denormal numbers, which x86 processors handle up to a hundred times slower.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace regid {

// Flushes denormal results to zero on this thread while it lives, then restores the caller's mode.
class FlushDenormals {
 public:
  FlushDenormals() : caller_(mode()) { resume(); }
  ~FlushDenormals() { suspend(); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

  // Around calls into the user's code.
  void suspend() const { set_mode(caller_); }
  void resume() const { set_mode(caller_ | kFlushToZero); }

 private:
  static constexpr unsigned kFlushToZero = 0x8000;

#if defined(__x86_64__) || defined(_M_X64)
  static unsigned mode() { return _mm_getcsr(); }
  static void set_mode(unsigned value) { _mm_setcsr(value); }
#else
  static unsigned mode() { return 0; }
  static void set_mode(unsigned /*value*/) {}
#endif

  unsigned caller_;
};

}  // namespace regid
