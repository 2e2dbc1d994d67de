#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "model/verdict.hpp"

namespace warpsift {

/// Runs a case once for each way in which its kernels offer to run, such as an autotuner's configurations.
class Configurations {
 public:
  /// The target calls this with its options. Round i picks option i, modulo the number of options.
  std::size_t choose(std::span<const char* const> options);

  /// Calls `run` for as many rounds as the longest list has options, and stops at the first that fails or
  /// cannot run.
  Verdict under_each(const std::function<Verdict()>& run);

 private:
  std::size_t round_ = 0;
  std::size_t rounds_ = 1;
  std::set<std::string> chosen_;
};

}  // namespace warpsift
