#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/target/description.hpp"

namespace warpsift {

/// The code under test on one device: its selected entry points, their contracts, and the plan from which
/// their cases are drawn.
class Target {
 public:
  /// Reads the description in the first worker's hello, and applies the selection and the overrides. Throws
  /// InputError or CannotRun.
  Target(TargetOptions options, const CaseOptions& cases, const Reply& hello);

  const TargetOptions& options() const { return options_; }
  const CaseOptions& case_options() const { return cases_; }
  const std::string& name() const { return options_.name; }
  const DeviceInfo& device() const { return device_; }
  const TargetInfo& info() const { return description_.info; }
  /// The notes that the target wants in the report.
  const std::vector<std::string>& notes() const { return description_.notes; }

  /// The plan, whose entry points are the selected ones that can run here.
  const Plan& plan() const { return plan_; }
  const Entry& entry(std::size_t index) const { return plan_.entries[index]; }
  std::size_t entry_count() const { return plan_.entries.size(); }
  /// Gives the fuzzer a saved case to vary. A worker that already has the plan does not see it.
  void add_sample(std::size_t entry, Case value) { plan_.entries[entry].samples.push_back(std::move(value)); }

  /// What the target said about each selected entry point. The plan's entry points come first, in the plan's
  /// order, and those that cannot run here follow.
  const std::vector<DescribedEntry>& described_entries() const { return description_.entries; }
  const DescribedEntry& described(std::size_t entry) const { return description_.entries[entry]; }
  /// The entry points, selected or not, that the target describes but does not offer on this device.
  const std::vector<DescribedEntry>& withheld() const { return description_.withheld; }
  /// The names of the entry points that `--op` and `--entry` left out.
  const std::vector<std::string>& deselected() const { return deselected_; }

  /// The number of cases that `check` generates for an entry point.
  int64_t cases_for(std::size_t entry) const;

 private:
  void drop_deselected_entries();
  void apply_overrides();

  TargetOptions options_;
  CaseOptions cases_;
  DeviceInfo device_;
  Description description_;
  std::vector<std::string> deselected_;
  Plan plan_;
};

}  // namespace warpsift
