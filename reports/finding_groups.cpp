#include "reports/items.hpp"

#include <algorithm>

namespace warpsift {
namespace {

std::string family_of(const Finding& finding) { return finding.op.substr(0, finding.op.find('.')); }

bool show_one_bug(const Finding& one, const Finding& other) {
  // Ops of one family share kernels, but a rule and traits tell of one bug in both only if they are specific.
  const bool related = one.op == other.op || (family_of(one) == family_of(other) && !one.traits.empty() &&
                                              one.failure.check == Check::oracle);
  return related && one.failure.same_kind(other.failure) && one.traits == other.traits &&
         one.status == other.status && one.accepted == other.accepted &&
         one.rise.empty() == other.rise.empty();
}

}  // namespace

int64_t Item::count() const {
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

std::vector<Item> items_of(const std::vector<Finding>& findings) {
  std::vector<Item> items;
  for (const Finding& finding : findings) {
    const auto same = std::ranges::find_if(items, [&](const Item& item) {
      return item.finding->entry != finding.entry && show_one_bug(*item.finding, finding) &&
             std::ranges::count(item.others, finding.entry, &Finding::entry) == 0;
    });
    if (same == items.end()) {
      items.push_back({&finding});
    } else {
      same->others.push_back(&finding);
    }
  }
  return items;
}

std::vector<Item> all_items(const Report& report) {
  std::vector<Item> items = items_of(report.findings);
  std::ranges::move(items_of(report.former_findings), std::back_inserter(items));
  return items;
}

}  // namespace warpsift
