// Planted faults in the fused path's stores, on the device or the host. `selftest` uses them to
// show that the checks detect each one.
#pragma once
#include "../check/tally.h"

// What happens to a byte that is stored in [fault.begin, fault.end).
enum StoreFaultKind {
  NO_FAULT,
  DROP,          // recorded, but not stored
  SKIP,          // neither stored nor recorded
  TWICE,         // stored and recorded twice
  OVERRUN,       // also stored to the next byte
  UNCOUNTED,     // left out of the byte total
  WRAP,          // its offset is cut to 32 bits
  TOUCH_SOURCE,  // its source byte is changed
  WILD,          // also stored to an unmapped address
  REWRITE,       // the next byte is read and written back
  OVER_READ      // the next source byte is read too
};

DMA_OUTLINE void faulty_store(const Audit& audit, u8* address, u8 byte, i64 origin) {
  const StoreFault& fault = audit.fault;
  const i64 offset = address - audit.dst;
  const i64 kind = offset >= fault.begin && offset < fault.end ? fault.kind : NO_FAULT;
  if (kind == WRAP) address = audit.dst + u32(offset);
  // As a store that is wider than its data would, it writes back the byte that follows.
  volatile u8* const next = address + 1;
  const u8 seen = kind == REWRITE ? *next : 0;
  const int times = kind == SKIP ? 0 : kind == TWICE ? 2 : 1;
  for (int time = 0; time < times; ++time) {
    if (kind != DROP) *address = byte;
    if (kind != UNCOUNTED) count_bytes(audit, address, 1);
    tally_store<true>(audit, address, 1, [&](i64) { return origin; });
  }
  if (kind == REWRITE) *next = seen;
  if (kind == OVERRUN) address[1] = byte;
  if (kind == TOUCH_SOURCE && origin > 0) ++*reinterpret_cast<u8*>(origin);
  if (kind == OVER_READ && origin > 0) {
    [[maybe_unused]] const u8 unwanted = *reinterpret_cast<const volatile u8*>(origin + 1);
  }
  if (kind == WILD) *static_cast<volatile u8*>(fault.unmapped) = byte;
}
