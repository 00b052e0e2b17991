// HIP's runtime calls on host memory, with their documented rules. One runs at a time.
// Each header below holds one family of them.
//
//   HOST_HIP_VERSION         as hipRuntimeGetVersion gives it; a call that is newer aborts
//   HOST_HIP_DRIVER_VERSION  the same, by default
//   HOST_HIP_WAVEFRONT       64 or 32
//   HOST_HIP_WITHOUT         the number of an attribute that the device lacks
//   HOST_HIP_WIDTHS          "elements" or "bytes", for wide 2-D memsets; else neither, as AMD's
//   HOST_HIP_FLUSH_MS        how long an event takes to flush the caches, unless told not to
//   HOST_HIP_DEVICES         how many there are; 1 by default
//   HOST_HIP_UUID            device 0's, from which the others count; 1 by default, 0 for none
//   HOST_HIP_NO_PEER         a device that no other can reach
//   HOST_HIP_GBPS            every link's speed, on a clock that only transfers move
//   HOST_HIP_ONE_ENGINE      1: on that clock, transfers take turns in the order of their issue
//   HOST_HIP_BAD_LINK        "FROM TO [ACTION]", or several with commas; -1 is the host. The action
//                            is corrupt (the default), which flips a bit if peer access is on;
//                            corrupt-both-ways; half, of the speed; slow-both-ways; or no-peer
//   HOST_HIP_TRACING         what CUPTI does wrong: "drop" a record, "hang", or "abort" at exit
//   HOST_HIP_FAULT           "FUNCTION ACTION [N]", for every call or only the Nth. The action is
//                            hang, abort, a code to return in place of doing anything,
//                            early, by which hipFreeAsync ignores its stream, or first-row, by
//                            which hipMemset2DAsync sets only that row of pinned memory
#include "allocations.h"
#include "devices.h"
#include "graphs.h"
#include "modules.h"
#include "ordering.h"
#include "tracing.h"
#include "transfers.h"
#include "virtual_memory.h"

// Streams, events and allocations, for a test that all are given back.
extern "C" size_t open_handles() { return streams.size() + open_events + memory.blocks.size(); }
