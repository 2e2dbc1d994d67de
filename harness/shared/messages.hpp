// The messages between the supervisor and a worker. Both come from one build, so none of this is a public
// format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/run/situation_log.hpp"
#include "harness/shared/feedback.hpp"
#include "harness/shared/plan.hpp"
#include "harness/shared/signature.hpp"
#include "model/description.hpp"
#include "model/names.hpp"

namespace warpsift {

/// The descriptors that a worker inherits, and the variables that set it up.
inline constexpr int channel_descriptor = 198;
inline constexpr int page_descriptor = 199;
inline constexpr const char* device_variable = "WARPSIFT_DEVICE";
inline constexpr const char* exact_allocations_variable = "WARPSIFT_EXACT_ALLOCATIONS";
inline constexpr const char* own_tree_variable = "WARPSIFT_OWN_TREE";
inline constexpr const char* other_tree_variable = "WARPSIFT_OTHER_TREE";

/// An input of the fuzzer that reached something new.
struct Seed {
  int64_t entry = 0;
  std::string choices;           ///< The fuzzer's bytes, in hexadecimal.
  std::vector<int64_t> reached;  ///< The features that were new to that worker.

  void fields(Field& field);
};

/// Line numbers by path.
using SourceLines = std::map<std::string, std::vector<int64_t>>;

/// The coverage that a worker's generated cases have added since its last reply.
struct Reached {
  struct Situation {
    int64_t entry = 0;
    NotedSituation noted;

    void fields(Field& field);
  };

  std::vector<Situation> situations;
  SourceLines lines;  ///< The lines that have code. Each is sent only once.
  SourceLines lines_run;
  std::string obstacle;  ///< Why the worker cannot read launch signatures, if it cannot.

  void fields(Field& field);
};

/// The sizes of the cases that one fuzzing worker makes.
BOOST_DEFINE_ENUM_CLASS(SizeClass, mixed, small, large);

/// `resume` lets a waiting worker continue. `probe` answers a fuzzer's poll, or its reply to the previous
/// probe. `quit` ends a process cleanly. `show` is for a worker without a supervisor, which runs a case
/// `count` times, prints the verdict and ends.
BOOST_DEFINE_ENUM_CLASS(RequestKind, plan, run, batch, fuzz, resume, probe, quit, show);

/// A message from the supervisor to a worker.
struct Request {
  RequestKind kind = RequestKind::resume;
  std::optional<Plan> plan;
  int64_t entry = 0;
  std::optional<Case> value;  ///< The case to run.
  double timeout_scale = 1;   ///< Scales the emulator's step budget.
  int64_t first = 0;          ///< The index of a batch's first case.
  int64_t count = 0;
  uint64_t fuzzer_seed = 0;
  std::vector<Feedback> feedback;  ///< If it is empty, the fuzzer draws every case at random.
  std::vector<Seed> seeds;         ///< Inputs for the fuzzer to try before it mutates further.
  std::string record;              ///< A folder in which a run saves its calls.
  SizeClass size_class = SizeClass::mixed;
  bool restarted = false;   ///< The fuzzer has lost a process before.
  std::vector<Seed> edges;  ///< Path edges to fuzz around, as encoded size constraints.
  std::string choices;      ///< The bytes of a probe, in hexadecimal.
  double longest_case = 0;  ///< The seconds that the fuzzer may expect a large case to take.

  void fields(Field& field);
};

/// A fuzzer sends a `poll` at regular intervals, so that the supervisor can hand it work. A worker may send
/// three kinds at any time: a `note` for the report, `wrong_tree` if it has loaded code of the other side of
/// a comparison, and `bad_definition` if a reference has a mistake.
BOOST_DEFINE_ENUM_CLASS(ReplyKind, hello, verdict, seed, poll, done, note, wrong_tree, bad_definition);

/// A message from a worker to the supervisor. Inside a batch or the fuzzer, the worker waits for an answer
/// after a poll or a failure.
struct Reply {
  ReplyKind kind = ReplyKind::done;
  std::optional<DeviceInfo> device;
  std::string description;  ///< The target's JSON, as it gave it.
  std::string about;        ///< Further keys of the description, from the process that hosts a plugin.
  int64_t index = 0;        ///< The index of a verdict's case in a batch. Cases that pass are not reported.
  std::optional<Verdict> verdict;
  bool worker_lost = false;     ///< The device is unusable now, and the worker has ended.
  bool entry_unusable = false;  ///< No case of this entry point can run here.
  std::optional<Seed> seed;
  std::optional<Reached> reached;
  Signature signature;             ///< The launch signature of a probe.
  bool watching = false;           ///< In a poll: the worker can read launch signatures.
  std::vector<int64_t> caught_up;  ///< In a poll: the entry points whose seeds it has now all tried.
  /// In a poll: size constraints at which a comparison in a kernel changes its result.
  std::vector<Seed> thresholds;
  std::string text;  ///< The note, the mistake, or the file from the wrong tree.

  /// Whether the machine could not run the case, but might on another try.
  bool deserves_retry() const { return verdict->outcome == Outcome::not_runnable && !entry_unusable; }
  void fields(Field& field);
};

std::string hex_of(const std::vector<uint8_t>& bytes);
/// The bytes, or none if the text is not hexadecimal.
std::vector<uint8_t> bytes_of(const std::string& hex);

}  // namespace warpsift
