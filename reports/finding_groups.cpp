#include "reports/finding_groups.hpp"

#include <algorithm>

namespace warpsift {
namespace {

std::string family_of(const Finding& finding) { return finding.op.substr(0, finding.op.find('.')); }

bool show_one_bug(const Finding& one, const Finding& other) {
  // Ops of one family share kernels, but equal rules suggest one bug in two ops only for a wrong result that
  // needs the same traits.
  const bool related = one.op == other.op || (family_of(one) == family_of(other) && !one.traits.empty() &&
                                              one.failure.check == Check::oracle);
  return related && one.failure.same_kind(other.failure) && one.traits == other.traits &&
         one.status == other.status && one.accepted == other.accepted &&
         one.rise.empty() == other.rise.empty();
}

}  // namespace

int64_t FindingGroup::count() const {
  int64_t total = finding->count;
  for (const Finding* other : others) total += other->count;
  return total;
}

std::vector<const Finding*> all_findings(const Report& report) {
  std::vector<const Finding*> all;
  for (const Finding& finding : report.findings) all.push_back(&finding);
  for (const Finding& finding : report.former_findings) all.push_back(&finding);
  return all;
}

std::vector<FindingGroup> groups_of(const std::vector<Finding>& findings) {
  std::vector<FindingGroup> groups;
  for (const Finding& finding : findings) {
    const auto same = std::ranges::find_if(groups, [&](const FindingGroup& group) {
      return group.finding->entry != finding.entry && show_one_bug(*group.finding, finding) &&
             std::ranges::count(group.others, finding.entry, &Finding::entry) == 0;
    });
    if (same == groups.end()) {
      groups.push_back({&finding});
    } else {
      same->others.push_back(&finding);
    }
  }
  return groups;
}

std::vector<FindingGroup> all_groups(const Report& report) {
  std::vector<FindingGroup> groups = groups_of(report.findings);
  std::ranges::move(groups_of(report.former_findings), std::back_inserter(groups));
  return groups;
}

}  // namespace warpsift
