#pragma once

#include <filesystem>

#include "emulator/control.h"
#include "harness/worker/cuda_device.hpp"

namespace warpsift {

/// The PTX emulator. Construct it before loading a plugin, so that the plugin binds to the stand-in runtime
/// by its soname.
class EmulatedDevice final : public CudaDevice {
 public:
  /// What kind of code works on the tensors.
  enum class Client {
    plugin,
    framework,                 ///< Such as torch. Its host code touches tensors, so they get guard bands too.
    framework_without_graphs,  ///< Some of that code cannot be captured.
  };

  EmulatedDevice(const std::filesystem::path& folder, Client client);

  /// Throws CannotRun, with the remedy, if the plugin that was just loaded cannot run here.
  void inspect(const std::string& plugin) const;

  DeviceInfo info() const override;
  bool has_bands() const override { return client_ != Client::plugin; }
  void begin_case(uint64_t seed, double timeout_scale) override;
  void count_branches(std::span<uint8_t> counters) override;
  void record_comparisons() override { record_comparisons_(); }
  std::span<const warpsift_emulator_comparison> take_comparisons() override;
  SourceLines source_lines() const override { return lines_from(list_lines_); }
  SourceLines take_run_lines() override { return lines_from(take_run_lines_); }
  void upload(const Call& call, std::vector<std::byte*>& storages) override;
  std::optional<Failure> download(const Call& call, const std::function<void()>& meanwhile) override;
  std::optional<Failure> take_fault() override { return explain(cudaSuccess); }
  std::optional<Failure> take_collision() override;
  void reverse_collisions(bool reversed) override;

 private:
  static SourceLines lines_from(decltype(&warpsift_emulator_list_lines) list);
  void trace_launches(LaunchLog& log) override;
  std::optional<Failure> explain(cudaError_t status) override;

  decltype(&warpsift_emulator_configure) configure_;
  decltype(&warpsift_emulator_take_fault) take_fault_;
  decltype(&warpsift_emulator_list_lines) list_lines_;
  decltype(&warpsift_emulator_take_run_lines) take_run_lines_;
  decltype(&warpsift_emulator_take_collision) take_collision_;
  decltype(&warpsift_emulator_record_comparisons) record_comparisons_;
  decltype(&warpsift_emulator_take_comparisons) take_comparisons_;
  Client client_;
  std::vector<std::byte*> storages_;
  uint64_t schedule_ = 0;
  double timeout_scale_ = 1;
};

}  // namespace warpsift
