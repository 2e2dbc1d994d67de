#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/probe/output.hpp"
#include "harness/probe/rules.hpp"
#include "harness/probe/search.hpp"
#include "harness/supervisor/session.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr int64_t usual_probe_cases = 400;

/// Each op's rules on inputs, which are costly to find.
using InputRules = std::map<const Op*, std::set<std::string>>;

probing::Portrait portrait_of(const Session& session, Worker& worker, std::size_t entry, bool unexplained,
                              InputRules& known) {
  const Offer& offer = session.offer(entry);
  probing::Effort effort{.cases = session.settings().cases.value_or(
                             std::min(usual_probe_cases, offer.cases.value_or(usual_probe_cases))),
                         .graphs = session.device().graphs,
                         .quick = unexplained,
                         .unguarded = offer.unguarded};
  if (effort.cases == 0) return {};
  const Op* const op = offer.entry.op.get();
  if (!known.contains(op)) known[op] = probing::rules_on_inputs(*op);
  effort.input_rules = known[op];
  probing::Trials trials(worker, session.plan(), entry);
  // The plan's contract is the declared one, less a capture that the device cannot do.
  Contract declared = session.plan().entries[entry].contract;
  // What a target refuses must be left out of the contract that is found.
  declared.may_refuse.clear();
  probing::Portrait portrait;
  if (unexplained) {
    for (const auto& [key, reason] : offer.left_out) effort.skipped_keys.insert(key);
    portrait = probing::search_undeclared(trials, declared, effort);
  } else {
    portrait = probing::search_contract(trials, declared, effort);
  }
  if (portrait.contract && !effort.graphs) portrait.contract->capturable = offer.entry.contract.capturable;
  return portrait;
}

/// The selected entry points, with those that can run here first. A missing reason needs no device to be
/// seen, so `--unexplained` also gets those that the target keeps for another one.
std::vector<Offer> probed_offers(const Session& session, bool unexplained) {
  std::vector<Offer> offers = session.offers();
  if (!unexplained || !session.settings().entries.empty()) return offers;
  std::ranges::copy_if(session.withheld(), std::back_inserter(offers),
                       [&](const Offer& offer) { return selects(session.settings().ops, *offer.entry.op); });
  return offers;
}

}  // namespace

int probe(const Settings& settings, const ProbeRequest& request) {
  if (settings.cases == 0 && !request.unexplained)
    throw InputError("--cases: must be at least 1, unless --unexplained is given");
  const std::filesystem::path file = settings.out / "probe.json";
  if (request.saves) std::filesystem::remove(file);
  Session session(settings);
  fmt::print("warpsift probe: {} on {} ({})\n", printable(settings.target), session.device().kind,
             session.device().name);

  const std::unique_ptr<Worker> worker = session.take_worker();
  const std::vector<Offer> offers = probed_offers(session, request.unexplained);
  Json entries = Json::array();
  InputRules input_rules;
  bool failed = false;
  std::size_t probed = 0;
  for (std::size_t entry = 0; entry < offers.size(); ++entry) {
    const Offer& offer = offers[entry];
    const probing::Portrait portrait =
        entry < session.plan().entries.size()
            ? portrait_of(session, *worker, entry, request.unexplained, input_rules)
            : probing::Portrait{.obstacle = offer.unavailable};
    const probing::Gaps gaps = probing::gaps_of(offer, portrait);
    const std::string name = printable(offer.entry.name);
    if (request.unexplained || portrait.obstacle.empty()) {
      fmt::print("\n{} ({})\n{}", name, offer.entry.op->spec.name,
                 request.unexplained ? gaps_text(gaps, portrait) : portrait_text(offer, portrait));
      ++probed;
    } else {
      fmt::print("\n{}: not runnable here: {}\n", name, printable(portrait.obstacle));
    }
    std::fflush(stdout);
    failed |= request.unexplained ? gaps.any() : !portrait.defect.empty();
    entries.push_back(portrait_json(offer, portrait, gaps));
  }
  if (request.saves) {
    write_file(file, readable_text({{"schema", 1},
                                    {"target", settings.target},
                                    {"device", session.device().kind},
                                    {"entries", entries}}));
  }
  if (failed) return exit_findings;
  return probed == offers.size() || (settings.allow_skip && probed > 0) ? exit_clean : exit_cannot_run;
}

}  // namespace warpsift
