// The links between the devices and the host: their speed on a clock of its own, and their faults.
#pragma once
#include <algorithm>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <utility>

#include "memory.h"
#include "settings.h"
#include "streams.h"

namespace {

// With HOST_HIP_GBPS, only transfers take time, so that every time is the same in each run.
bool has_own_clock() { return !setting("GBPS").empty(); }
double latest_milliseconds = 0;  // that any stream has reached; new work starts no earlier

using Route = std::pair<int, int>;  // from and to; the host is ANY_DEVICE

// What HOST_HIP_BAD_LINK does to a route.
std::string fault_on(Route route) {
  std::istringstream faults(setting("BAD_LINK"));
  for (std::string one, action; std::getline(faults, one, ',');) {
    Route bad;
    std::istringstream words(one);
    words >> bad.first >> bad.second;
    if (bad == route) return words >> action ? action : "corrupt";
  }
  return "";
}

// One copy or kernel on its way. Those that are queued before any of them runs count as together.
class Crossing {
 public:
  Crossing(Stream* stream, Route route, size_t bytes, bool has_peer_access)
      : stream_(stream), route_(route), bytes_(bytes), has_peer_access_(has_peer_access) {
    together_->insert(route);
  }

  // Call it once the bytes have moved.
  void finish(char* dst) const {
    if (queued_ == together_) queued_ = std::make_shared<std::set<Route>>();
    const bool is_both_ways = together_->count({route_.second, route_.first});
    const std::string action = fault_on(route_);
    if (action == "corrupt" && has_peer_access_) *dst ^= 4;
    if (action == "corrupt-both-ways" && is_both_ways) *dst ^= 4;
    if (!has_own_clock()) return;
    double gbps = std::stod(setting("GBPS"));
    if (route_.first == route_.second) gbps *= 10;
    if (action == "half") gbps /= 2;
    if (action == "slow-both-ways" && is_both_ways) gbps /= 5;
    double& clock = stream_->milliseconds;
    if (number("ONE_ENGINE", 0)) clock = std::max(clock, latest_milliseconds);
    clock = std::max(clock, issued_milliseconds_) + START_MILLISECONDS + bytes_ / gbps / 1e6;
    latest_milliseconds = std::max(latest_milliseconds, clock);
  }

 private:
  static constexpr double START_MILLISECONDS = 0.002;
  static inline auto queued_ = std::make_shared<std::set<Route>>();

  Stream* stream_;
  Route route_;
  size_t bytes_;
  bool has_peer_access_;
  double issued_milliseconds_ = latest_milliseconds;
  std::shared_ptr<std::set<Route>> together_ = queued_;
};

}  // namespace
