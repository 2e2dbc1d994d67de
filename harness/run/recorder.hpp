#pragma once

#include <filesystem>

#include "harness/run/launcher.hpp"
#include "model/transcript.hpp"

namespace warpsift {

/// Saves each call to a file before it passes the call on, so that even one that kills the process is
/// recorded.
class Recorder final : public Launcher {
 public:
  Recorder(Launcher& launcher, std::filesystem::path folder)
      : launcher_(launcher), folder_(std::move(folder)) {}

  Call& new_call() override { return *(call_ = &launcher_.new_call()); }
  void launch(const char* verb) override;
  void capture() override;
  void replay() override;
  void burst(int64_t launches) override;
  void launch_on(std::vector<std::byte>& workspace) override;
  schema::ReferenceRunner& reference() override { return launcher_.reference(); }
  int64_t latest_call() const override { return saved_ - 1; }

 private:
  void save(const char* verb, CallMode mode);

  Launcher& launcher_;
  std::filesystem::path folder_;
  Call* call_ = nullptr;
  int64_t saved_ = 0;
};

}  // namespace warpsift
