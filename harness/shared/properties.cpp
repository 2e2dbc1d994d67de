#include "harness/shared/properties.hpp"

#include <rapidcheck/Gen.h>
#include <rapidcheck/Random.h>
#include <rapidcheck/gen/Exec.h>
#include <rapidcheck/shrink/Shrink.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>
#include <xxhash.h>

#include <mutex>

namespace warpsift {
namespace {

/// RapidCheck keeps the generator that is running in a global.
std::mutex rapidcheck_mutex;

class RapidCheckChoices final : public Choices {
 public:
  uint64_t below(uint64_t count) override {
    if (count == 1) return 0;
    // Not gen::inRange, whose range scales with RapidCheck's size: here the budget is a choice like any
    // other.
    return *rc::Gen<uint64_t>([count](const rc::Random& random, int /*size*/) {
      return rc::shrinkable::shrinkRecur(rc::Random(random).next() % count, [](uint64_t value) {
        return rc::shrink::towards<uint64_t>(value, 0);
      });
    });
  }
};

rc::Shrinkable<Case> shrinkable_case(const Plan& plan, const Entry& entry, int64_t index) {
  const std::string_view op = entry.op->spec.name;
  const rc::Random random({plan.seed, XXH3_64bits(op.data(), op.size()), static_cast<uint64_t>(index), 0});
  return rc::gen::exec([&] {
    RapidCheckChoices choices;
    return draw_case(plan, entry, choices);
  })(random);
}

}  // namespace

Case indexed_case(const Plan& plan, const Entry& entry, int64_t index) {
  const std::scoped_lock lock(rapidcheck_mutex);
  return shrinkable_case(plan, entry, index).value();
}

void shrink_indexed_case(const Plan& plan, const Entry& entry, int64_t index, int most_offers,
                         const std::function<bool(const Case&)>& still_fails) {
  struct OutOfOffers {};
  std::unique_lock lock(rapidcheck_mutex);
  try {
    rc::shrinkable::findLocalMin(shrinkable_case(plan, entry, index), [&](const Case& candidate) {
      if (most_offers-- == 0) throw OutOfOffers{};
      lock.unlock();
      const bool fails = still_fails(candidate);
      lock.lock();
      return fails;
    });
  } catch (const OutOfOffers&) {
    // The case shrinker goes on from the best so far.
  }
}

}  // namespace warpsift
