// What the supervisor and a worker say to each other. Both come from one build, so none of this is a public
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
  std::string choices;           ///< In hexadecimal.
  std::vector<int64_t> reached;  ///< The features that were new to that worker.

  void fields(Field& field);
};

/// Line numbers by path.
using SourceLines = std::map<std::string, std::vector<int64_t>>;

/// What a worker's generated cases have reached since it last said so.
struct Reached {
  struct Situation {
    int64_t entry = 0;
    Noted noted;

    void fields(Field& field);
  };

  std::vector<Situation> situations;
  SourceLines lines;  ///< All that have code, the first time.
  SourceLines lines_run;
  std::string obstacle;  ///< Why it cannot read launch signatures.

  void fields(Field& field);
};

/// Which cases a fuzzer makes.
BOOST_DEFINE_ENUM_CLASS(SizeClass, mixed, small, large);

/// `probe` answers a fuzzer's pulse or its last probe. `quit` ends a process in good order. `show` is for a
/// worker without a supervisor: it runs a case `count` times, prints the verdict and ends.
BOOST_DEFINE_ENUM_CLASS(RequestKind, plan, run, batch, fuzz, resume, probe, quit, show);

/// From the supervisor.
struct Request {
  RequestKind kind = RequestKind::resume;
  std::optional<Plan> plan;
  int64_t entry = 0;
  std::optional<Case> value;  ///< To run.
  double timeout_scale = 1;   ///< Scales the emulator's step budget.
  int64_t first = 0;          ///< The batch's indices.
  int64_t count = 0;
  uint64_t fuzzer_seed = 0;
  std::vector<Feedback> feedback;  ///< Without any, the fuzzer draws every case afresh.
  std::vector<Seed> seeds;         ///< For the fuzzer to try before it mutates on.
  std::string record;              ///< A folder in which a run saves its calls.
  SizeClass size_class = SizeClass::mixed;
  bool restarted = false;   ///< The fuzzer has lost a process before.
  std::vector<Seed> edges;  ///< For it to aim at; their choices are aims.
  std::string choices;      ///< Of a probe.
  double longest_case = 0;  ///< The seconds that the fuzzer may expect a large case to take.

  void fields(Field& field);
};

/// A `note` for the report, word that code came from the `wrong_tree`, or a `bad_definition` in a reference
/// may come at any time.
BOOST_DEFINE_ENUM_CLASS(ReplyKind, hello, verdict, seed, poll, done, note, wrong_tree, bad_definition);

/// From a worker. Inside a batch or the fuzzer, it waits for an answer to a pulse or a failure.
struct Reply {
  ReplyKind kind = ReplyKind::done;
  std::optional<DeviceInfo> device;
  std::string description;  ///< The target's JSON, as it gave it.
  std::string about;        ///< Further keys for it, from the process that hosts a plugin.
  int64_t index = 0;        ///< Of a verdict in a batch. Cases that pass are not reported.
  std::optional<Verdict> verdict;
  bool worker_lost = false;     ///< The device is unusable now, and the worker has ended.
  bool entry_unusable = false;  ///< No case of this entry point can run here.
  std::optional<Seed> seed;
  std::optional<Reached> reached;
  Signature signature;             ///< Of a probe.
  bool watching = false;           ///< In a pulse: it reads launch signatures,
  std::vector<int64_t> caught_up;  ///< and it has now tried all seeds of these entry points.
  std::vector<Seed> thresholds;    ///< In a pulse: the aims at which a comparison in a kernel turns.
  std::string text;                ///< The note, the mistake, or the file from the wrong tree.

  /// Whether the machine could not run the case, but might on another try.
  bool deserves_retry() const { return verdict->outcome == Outcome::not_runnable && !entry_unusable; }
  void fields(Field& field);
};

std::string hex_of(const std::vector<uint8_t>& bytes);
/// The bytes, or none if the text is not hexadecimal.
std::vector<uint8_t> bytes_of(const std::string& hex);

}  // namespace warpsift
