#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/session.hpp"
#include "model/errors.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

using Rules = decltype(Contract::rules);

constexpr int64_t usual_probe_cases = 400;
constexpr int64_t small_elements = 1 << 10;
constexpr int64_t large_elements = 1 << 20;
constexpr int64_t small_cases_per_large = 16;

enum class Scale { small, large };

bool is_inexcusable(Check check) {
  return check == Check::error || check == Check::crash || check == Check::hang || check == Check::race;
}

/// Finds the rules that one entry point follows, by running the same generated cases under each candidate.
class Probe {
 public:
  Probe(Session& session, Worker& worker, std::size_t entry)
      : session_(session),
        worker_(worker),
        entry_(session.plan().entries[entry]),
        declared_(entry_.contract.rules) {
    cases_ = session.settings().cases.value_or(
        std::min(usual_probe_cases, session.offer(entry).cases.value_or(usual_probe_cases)));
    for (const RuleSpec& rule : entry_.op->spec.rules) {
      if (rule.probed) rules_.push_back(&rule);
    }
  }
  ~Probe() { worker_.follow(session_.plan()); }

  /// Prints what it sees. False if no candidate fits.
  bool run() {
    fmt::print("\n{} ({})\n", printable(entry_.name), entry_.op->spec.name);
    const std::optional<Rules> small = nearest_fit({Scale::small});
    const std::optional<Rules> large = small ? nearest_fit({Scale::large}) : std::nullopt;
    if (small && !rules_.empty()) {
      std::vector<std::vector<std::string>> rows{{"rule", "declared", "small cases", "large cases"}};
      for (const RuleSpec* rule : rules_) {
        rows.push_back({std::string(rule->name), entry_.contract.rule_text(rule->name),
                        observed(*rule, small, Scale::small), observed(*rule, large, Scale::large)});
      }
      fmt::print("{}", table(rows));
    }

    const std::optional<Rules> both = large ? nearest_fit({Scale::small, Scale::large}) : std::nullopt;
    if (both) {
      print_declaration(*both);
    } else {
      const Scale scale = complaint(declared_, Scale::small) ? Scale::small : Scale::large;
      fmt::print("  No candidate fits. As declared: {}\n",
                 printable(complaint(declared_, scale).value_or("")));
    }
    return both.has_value();
  }

 private:
  /// What the runs at one scale have shown.
  struct Evidence {
    std::map<Rules, std::optional<std::string>> complaints;
    std::vector<Case> refutations;  ///< Cases that ruled a candidate out. The next will likely fail them too.
    std::optional<std::string> fault;  ///< A failure that no rule excuses.
  };

  /// The first failure of the entry point under these rules, if it has one.
  std::optional<std::string> complaint(const Rules& rules, Scale scale) {
    Evidence& evidence = evidence_[scale];
    const auto [known, fresh] = evidence.complaints.try_emplace(rules, evidence.fault);
    if (!fresh || evidence.fault) return known->second;

    const Plan& whole = session_.plan();
    const int64_t large = std::min(large_elements, whole.max_elements);
    plan_ = scale == Scale::small ? Plan{whole.seed, 1, small_elements, {entry_}}
                                  : Plan{whole.seed, large, large, {entry_}};
    plan_.entries[0].contract.rules = rules;
    worker_.follow(plan_);

    for (auto value = evidence.refutations.rbegin(); value != evidence.refutations.rend(); ++value) {
      if (const auto failure = worker_.run(0, *value).verdict->failure)
        return known->second = failure->summary;
    }
    return known->second = first_failure(
               evidence,
               scale == Scale::small ? cases_ : std::max<int64_t>(cases_ / small_cases_per_large, 4));
  }

  /// Runs the plan's first `count` cases.
  std::optional<std::string> first_failure(Evidence& evidence, int64_t count) {
    std::optional<std::string> found;
    int64_t skipped = 0;
    worker_.begin({.order = Order::batch, .count = count}, [&] { return found.has_value(); });
    for (Reply reply = worker_.receive(); reply.news != News::done; reply = worker_.receive()) {
      if (reply.hopeless) throw CannotRun(reply.verdict->reason);
      if (!reply.verdict->ran()) ++skipped;
      const std::optional<Failure>& failure = reply.verdict->failure;
      if (failure && !found) {
        found = failure->summary;
        if (reply.spent || is_inexcusable(failure->check)) {
          evidence.fault = found;
        } else {
          evidence.refutations.push_back(case_at(plan_, {0, reply.index}));
        }
      }
      if (reply.spent) return found ? found : reply.verdict->reason;
      if (failure) worker_.answer();
    }
    if (interrupted()) throw Interrupted{};
    if (skipped == count) evidence.fault = found = "every case was declined";
    return found;
  }

  bool fits(const Rules& rules, std::initializer_list<Scale> scales) {
    return std::ranges::none_of(scales, [&](Scale scale) { return complaint(rules, scale).has_value(); });
  }

  static Rules with(Rules rules, const RuleSpec& rule, std::string_view value) {
    rules[std::string(rule.name)] = value;
    return rules;
  }

  /// `base`, then all that differ from it in one rule, and so on up to `changes`. Some occur twice.
  std::vector<Rules> around(const Rules& base, int changes) const {
    std::vector<Rules> candidates{base};
    for (int round = 0; round < changes; ++round) {
      for (const Rules& near : std::vector(candidates)) {
        for (const RuleSpec* rule : rules_) {
          for (const std::string_view value : rule->values) candidates.push_back(with(near, *rule, value));
        }
      }
    }
    return candidates;
  }

  /// A candidate that fits and keeps what it can of the declaration. Of the thousands that there are, it
  /// tries those near the declaration, then those near the most lenient values. An op has at most two rules
  /// without a value that allows all the others.
  std::optional<Rules> nearest_fit(std::initializer_list<Scale> scales) {
    Rules lenient = declared_;
    for (const RuleSpec* rule : rules_) lenient = with(lenient, *rule, rule->values.back());
    for (const auto& candidates : {around(declared_, 1), around(lenient, 2)}) {
      const auto fit = std::ranges::find_if(candidates, [&](const Rules& r) { return fits(r, scales); });
      if (fit == candidates.end()) continue;
      Rules nearest = *fit;
      for (const RuleSpec* rule : rules_) {
        const Rules nearer = with(nearest, *rule, entry_.contract.rule_text(rule->name));
        if (fits(nearer, scales)) nearest = nearer;
      }
      return nearest;
    }
    return std::nullopt;
  }

  std::vector<std::string_view> fitting_values(const RuleSpec& rule, const Rules& others,
                                               std::initializer_list<Scale> scales) {
    std::vector<std::string_view> values = rule.values;
    std::erase_if(values, [&](std::string_view value) { return !fits(with(others, rule, value), scales); });
    return values;
  }

  /// Whether the entry point lacks the output that tells a rule's fitting values apart.
  bool is_hidden(const RuleSpec& rule) const {
    return !rule.shown_by.empty() && !entry_.contract.takes(rule.shown_by);
  }

  std::string observed(const RuleSpec& rule, const std::optional<Rules>& fit, Scale scale) {
    if (!fit) return "none fits";
    const std::vector<std::string_view> values = fitting_values(rule, *fit, {scale});
    if (values.size() == rule.values.size()) return "(all fit)";
    if (!is_hidden(rule)) return fmt::to_string(fmt::join(values, ", "));
    std::vector<std::string_view> ruled_out = rule.values;
    std::erase_if(ruled_out, [&](std::string_view value) { return std::ranges::count(values, value) > 0; });
    return fmt::format("not {}", fmt::join(ruled_out, " or "));
  }

  /// The strictest value of each rule that the cases could tell apart. A hidden rule is not made stricter.
  void print_declaration(Rules rules) {
    std::vector<std::string> python;
    std::vector<std::string> json;
    std::string_view lacking;
    for (const RuleSpec* rule : rules_) {
      const std::vector<std::string_view> values = fitting_values(*rule, rules, {Scale::small, Scale::large});
      if (values.size() == rule->values.size()) continue;
      std::string_view value = values.front();
      if (is_hidden(*rule)) {
        const auto declared = std::ranges::find(values, entry_.contract.rule_text(rule->name));
        value = declared != values.end() ? *declared : values.back();
        lacking = rule->shown_by;
      }
      rules = with(rules, *rule, value);
      python.push_back(fmt::format(", {}=\"{}\"", rule->name, value));
      json.push_back(fmt::format("\"{}\": \"{}\"", rule->name, value));
    }
    if (!lacking.empty()) {
      fmt::print("  Without {}, cases rule values out but cannot tell the others apart.\n", lacking);
    }
    fmt::print("  Python: @warpsift.target(\"{}\"{})\n  Plugin: {{{}}}\n", entry_.op->spec.name,
               fmt::join(python, ""), fmt::join(json, ", "));
  }

  Session& session_;
  Worker& worker_;
  const Entry& entry_;
  const Rules& declared_;
  int64_t cases_;
  std::vector<const RuleSpec*> rules_;
  Plan plan_;
  std::map<Scale, Evidence> evidence_;
};

}  // namespace

int probe(const Settings& settings) {
  Session session(settings);
  const std::size_t runnable = session.plan().entries.size();
  fmt::print("warpsift probe: {} on {} ({})\n", printable(settings.target), session.device().kind,
             session.device().name);

  const std::unique_ptr<Worker> worker = session.take_worker();
  bool all_fit = true;
  for (std::size_t entry = 0; entry < runnable; ++entry) {
    all_fit &= Probe(session, *worker, entry).run();
    std::fflush(stdout);
  }
  const std::vector<EntryReport> entries = session.snapshot().entries;
  for (std::size_t entry = runnable; entry < entries.size(); ++entry) {
    fmt::print("\n{}: not runnable here: {}\n", printable(entries[entry].name),
               printable(entries[entry].notes[0]));
  }
  if (!all_fit) return exit_findings;
  return runnable == entries.size() || (settings.allow_skip && runnable > 0) ? exit_clean : exit_cannot_run;
}

}  // namespace warpsift
