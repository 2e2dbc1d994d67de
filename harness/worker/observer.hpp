#pragma once

#include <map>

#include "harness/run/features.hpp"
#include "harness/run/situation_log.hpp"
#include "harness/shared/messages.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/launch_log.hpp"

namespace warpsift {

/// Gathers what a worker's generated cases reach, for the report.
class Observer {
 public:
  explicit Observer(Device& device) : device_(device) {}

  /// Starts to read launch signatures, if the device has any.
  void watch_launches();
  bool watches_launches() const { return watching_; }

  /// Returns where the case's judge is to note what it sees. `counters` are the fuzzer's, or none.
  Features begin_case(std::size_t entry, std::span<uint8_t> counters);
  /// Notes the case's signature as one more feature.
  void end_case(Features& features);
  const Signature& signature() const { return launches_.signature(); }

  /// Returns what has been reached since the previous call, or none if that is nothing.
  std::optional<Reached> take();

 private:
  Device& device_;
  LaunchLog launches_;
  std::map<std::size_t, SituationLog> situations_;
  std::string obstacle_;
  bool watching_ = false;
};

}  // namespace warpsift
