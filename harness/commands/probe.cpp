#include <fmt/format.h>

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

constexpr int64_t default_cases = 400;
constexpr int64_t small_elements = 1 << 10;
constexpr int64_t large_elements = 1 << 20;
constexpr int64_t small_cases_per_large = 16;

enum class Scale { small, large };

/// Finds the rules that one entry point follows, by running the same generated cases under each candidate.
class Probe {
 public:
  Probe(Session& session, Worker& worker, std::size_t entry)
      : session_(session),
        worker_(worker),
        entry_(session.plan().entries[entry]),
        declared_(entry_.contract.rules) {
    cases_ = session.settings().cases.value_or(
        std::min(default_cases, session.offer(entry).cases.value_or(default_cases)));
    for (const RuleSpec& rule : entry_.op->spec.rules) {
      if (rule.probed) rules_.push_back(&rule);
    }
  }
  ~Probe() { worker_.follow(session_.plan()); }

  /// Prints what it sees. False if no candidate fits.
  bool run() {
    fmt::print("\n{} ({})\n", printable(entry_.name), entry_.op->spec.name);
    const std::optional<Rules> small = nearest_fit({Scale::small});
    const std::optional<Rules> large = nearest_fit({Scale::large});
    std::vector<std::vector<std::string>> rows{{"rule", "declared", "small cases", "large cases"}};
    for (const RuleSpec* rule : rules_) {
      rows.push_back({std::string(rule->name), entry_.contract.rule_text(rule->name),
                      observed(*rule, small, Scale::small), observed(*rule, large, Scale::large)});
    }
    if (!rules_.empty()) fmt::print("{}", table(rows));

    const std::optional<Rules> both =
        small && large ? nearest_fit({Scale::small, Scale::large}) : std::nullopt;
    if (both) {
      print_declaration(*both);
    } else {
      fmt::print(
          "  No candidate fits. As declared: {}\n",
          printable(
              complaint(declared_, Scale::small).value_or(complaint(declared_, Scale::large).value_or(""))));
    }
    return both.has_value();
  }

 private:
  /// The first failure of the entry point under these rules, if it has one.
  std::optional<std::string> complaint(const Rules& rules, Scale scale) {
    const auto [known, fresh] = complaints_.try_emplace({rules, scale});
    if (!fresh) return known->second;

    const Plan& whole = session_.plan();
    const int64_t large = std::min(large_elements, whole.max_elements);
    plan_ = scale == Scale::small ? Plan{whole.seed, 1, small_elements, {entry_}}
                                  : Plan{whole.seed, large, large, {entry_}};
    plan_.entries[0].contract.rules = rules;
    worker_.follow(plan_);

    const int64_t count =
        scale == Scale::small ? cases_ : std::max<int64_t>(cases_ / small_cases_per_large, 4);
    std::optional<std::string>& found = known->second;
    int64_t skipped = 0;
    worker_.begin({.order = Order::batch, .count = count}, [&] { return found.has_value(); });
    for (Reply reply = worker_.receive(); reply.news != News::done; reply = worker_.receive()) {
      if (reply.hopeless) throw CannotRun(reply.verdict->reason);
      if (!reply.verdict->ran()) ++skipped;
      if (reply.verdict->failure && !found) found = reply.verdict->failure->summary;
      if (reply.spent) return found ? found : found = reply.verdict->reason;
      if (reply.verdict->failure) worker_.answer();
    }
    if (interrupted()) throw Interrupted{};
    if (skipped == count) found = "every case was declined";
    return found;
  }

  bool fits(const Rules& rules, std::initializer_list<Scale> scales) {
    return std::ranges::none_of(scales, [&](Scale scale) { return complaint(rules, scale).has_value(); });
  }

  static Rules with(Rules rules, const RuleSpec& rule, std::string_view value) {
    rules[std::string(rule.name)] = value;
    return rules;
  }

  /// The candidate that fits with the fewest changes to the declaration.
  std::optional<Rules> nearest_fit(std::initializer_list<Scale> scales) {
    std::vector<std::pair<int, Rules>> candidates{{0, declared_}};
    for (const RuleSpec* rule : rules_) {
      for (std::size_t i = 0, count = candidates.size(); i < count; ++i) {
        for (const std::string_view value : rule->values) {
          if (value == entry_.contract.rule_text(rule->name)) continue;
          candidates.emplace_back(candidates[i].first + 1, with(candidates[i].second, *rule, value));
        }
      }
    }
    std::ranges::stable_sort(candidates, {}, &std::pair<int, Rules>::first);
    for (const auto& [changes, rules] : candidates) {
      if (fits(rules, scales)) return rules;
    }
    return std::nullopt;
  }

  std::vector<std::string_view> fitting_values(const RuleSpec& rule, const Rules& others,
                                               std::initializer_list<Scale> scales) {
    std::vector<std::string_view> values = rule.values;
    std::erase_if(values, [&](std::string_view value) { return !fits(with(others, rule, value), scales); });
    return values;
  }

  std::string observed(const RuleSpec& rule, const std::optional<Rules>& fit, Scale scale) {
    if (!fit) return "none fits";
    const std::vector<std::string_view> values = fitting_values(rule, *fit, {scale});
    return values.size() == rule.values.size() ? "(all fit)" : fmt::to_string(fmt::join(values, ", "));
  }

  /// The strictest value of each rule that the cases could tell apart.
  void print_declaration(Rules rules) {
    std::vector<std::string> python;
    std::vector<std::string> json;
    for (const RuleSpec* rule : rules_) {
      const std::vector<std::string_view> values = fitting_values(*rule, rules, {Scale::small, Scale::large});
      if (values.size() == rule->values.size()) continue;
      rules = with(rules, *rule, values[0]);
      python.push_back(fmt::format(", {}=\"{}\"", rule->name, values[0]));
      json.push_back(fmt::format("\"{}\": \"{}\"", rule->name, values[0]));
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
  std::map<std::pair<Rules, Scale>, std::optional<std::string>> complaints_;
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
  const std::vector<EntryReport> entries = session.finish(false).entries;
  for (std::size_t entry = runnable; entry < entries.size(); ++entry) {
    fmt::print("\n{}: not runnable here: {}\n", printable(entries[entry].name),
               printable(entries[entry].notes[0]));
  }
  if (!all_fit) return exit_findings;
  return runnable == entries.size() || (settings.allow_skip && runnable > 0) ? exit_clean : exit_cannot_run;
}

}  // namespace warpsift
