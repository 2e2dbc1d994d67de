#include "harness/supervisor/workers/sanitizer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include "harness/shared/messages.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr const char* program = "compute-sanitizer";
constexpr std::string_view prefix = "=========";

/// A headline and the indented lines below it, up to any backtrace.
using Remark = std::vector<std::string>;

std::vector<Remark> remarks_in(std::string_view output) {
  std::vector<Remark> remarks;
  bool open = false;
  std::istringstream lines{std::string(output)};
  for (std::string line; std::getline(lines, line);) {
    // The target shares the stream, and may have left a line unfinished.
    const std::size_t start = line.find(prefix);
    if (start == std::string::npos) continue;
    line.erase(0, start + prefix.size());
    const bool indented = line.starts_with("  ");
    boost::trim(line);
    if (line.empty() || line.starts_with("Saved host backtrace") ||
        line.find(" Frame:") != std::string::npos) {
      open = false;
    } else if (!indented) {
      remarks.push_back({line});
      open = true;
    } else if (open) {
      remarks.back().push_back(line);
    }
  }
  return remarks;
}

std::optional<Failure> failure_in(const Remark& remark) {
  const std::string& headline = remark[0];
  std::string text = fmt::to_string(fmt::join(remark, " "));
  const auto failure = [&](Check check, Sanitizer tool, const char* rule, const char* expected) {
    return Failure{check, fmt::format("{}-{}", name_of(tool), rule),
                   fmt::format("{}: {}", name_of(tool), text), expected,
                   fmt::to_string(fmt::join(remark, "\n"))};
  };
  if (headline.starts_with("Invalid __") || headline.starts_with("Out-of-range")) {
    return text.find("misaligned") != std::string::npos
               ? failure(Check::memory, Sanitizer::memcheck, "misaligned", "aligned accesses")
               : failure(Check::memory, Sanitizer::memcheck, "out-of-bounds",
                         "accesses inside their tensors");
  }
  // racecheck only warns of a race between the threads of one warp. It is a real race, since from Volta on
  // they do not run in lockstep.
  if (const std::size_t race = headline.find("Race reported"); race != std::string::npos) {
    text.erase(0, race);
    return failure(Check::race, Sanitizer::racecheck, "shared-memory", "a barrier between the accesses");
  }
  // A block reaches into the shared memory of another in its cluster, which may not be running.
  if (headline.starts_with("Potential invalid __shared__"))
    return failure(Check::race, Sanitizer::racecheck, "shared-memory", "a cluster barrier around the access");
  if (headline.starts_with("Barrier error"))
    return failure(Check::race, Sanitizer::synccheck, "divergent-barrier", "all threads at one barrier");
  return std::nullopt;
}

bool says_tool_cannot_run(const std::string& headline) {
  if (headline.starts_with("Warning") || headline.starts_with("WARNING")) return false;
  return std::ranges::any_of(std::array{"Internal Sanitizer", "not supported", "Failed to initialize"},
                             [&](const char* words) { return headline.find(words) != std::string::npos; });
}

}  // namespace

void require_sanitizer(const DeviceInfo& device) {
  if (device.kind != "cuda") {
    throw CannotRun(
        fmt::format("--sanitize needs a GPU, and this run is on the CPU{}",
                    device.emulated() ? "; the emulator checks accesses and races without it" : ""));
  }
  try {
    const auto [ours, theirs] = socket_pair();
    const Process trial({{program, "--version"}}, {{STDOUT_FILENO, theirs.number()}});
  } catch (const CannotRun& error) {
    throw CannotRun(fmt::format("--sanitize: {}; put the CUDA Toolkit's bin folder on PATH", error.what()));
  }
}

CommandLine under_sanitizer(CommandLine worker, Sanitizer tool) {
  // API errors are ignored because launchers probe the runtime with calls that may fail. The launch timeout
  // is off because a slow import may come before the first call.
  worker.arguments.insert(worker.arguments.begin(),
                          {program, "--tool", std::string(name_of(tool)), "--report-api-errors", "no",
                           "--print-level", tool == Sanitizer::racecheck ? "warn" : "error", "--print-limit",
                           "4", "--show-backtrace", "device", "--launch-timeout", "0"});
  worker.environment[exact_allocations_variable] = "1";
  // torch carves its tensors out of large blocks, inside which memcheck sees no bounds.
  worker.environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1";
  return worker;
}

std::optional<Verdict> read_sanitizer_output(std::string_view output) {
  std::optional<Verdict> cannot_run;
  for (const Remark& remark : remarks_in(output)) {
    if (std::optional<Failure> failure = failure_in(remark)) return Verdict::fail(std::move(*failure));
    if (!cannot_run && says_tool_cannot_run(remark[0]))
      cannot_run = {Outcome::not_runnable, {}, fmt::format("{}: {}", program, remark[0])};
  }
  return cannot_run;
}

std::optional<Sanitizer> sanitizer_of(const Failure& failure) {
  return value_named<Sanitizer>(std::string_view(failure.rule).substr(0, failure.rule.find('-')));
}

}  // namespace warpsift
