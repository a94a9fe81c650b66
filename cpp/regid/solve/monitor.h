// How long-running loops report to their caller, who may stop them by throwing.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

class Monitor {
 public:
  Monitor() = default;
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  virtual ~Monitor() = default;

  // Called often, so that an interrupt is answered promptly.
  virtual void poll() = 0;

  // Called after each accepted step of a search, with what it minimises. True asks the search to stop.
  virtual bool step(double objective, const Vector& parameters) = 0;
};

}  // namespace regid
