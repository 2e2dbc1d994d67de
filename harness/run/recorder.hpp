#pragma once

#include <filesystem>

#include "harness/run/launcher.hpp"

namespace warpsift {

/// Saves each call before it passes it on, so that even one that kills the process is on record.
class Recorder final : public Launcher {
 public:
  /// Unless the op is `stateful`, each call replaces the one before it.
  Recorder(Launcher& launcher, std::filesystem::path folder, bool stateful)
      : launcher_(launcher), folder_(std::move(folder)), stateful_(stateful) {}

  Call& new_call() override { return *(call_ = &launcher_.new_call()); }
  void launch(const char* verb) override;
  void capture() override;
  void replay() override;
  void burst(int64_t launches) override;
  void launch_on(std::vector<std::byte>& workspace) override;

 private:
  void save(const char* verb, bool plain);

  Launcher& launcher_;
  std::filesystem::path folder_;
  bool stateful_;
  Call* call_ = nullptr;
  int64_t saved_ = 0;
};

}  // namespace warpsift
