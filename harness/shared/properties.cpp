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

/// The choices of one case, from RapidCheck's random stream for it.
class RandomChoices : public Choices {
 public:
  RandomChoices(const Plan& plan, std::string_view op, int64_t index)
      : random_({plan.seed, XXH3_64bits(op.data(), op.size()), static_cast<uint64_t>(index), 0}) {}

  uint64_t below(uint64_t count) override { return random_.next() % count; }

 private:
  rc::Random random_;
};

/// The same choices as RapidCheck generators, which RapidCheck can shrink. Drawing them costs more than
/// running a small case, so they are used only for cases that fail.
class ShrinkableChoices final : public RandomChoices {
 public:
  using RandomChoices::RandomChoices;

  uint64_t below(uint64_t count) override {
    const uint64_t drawn = RandomChoices::below(count);
    return *rc::Gen<uint64_t>([drawn](const rc::Random&, int /*size*/) {
      return rc::shrinkable::shrinkRecur(
          drawn, [](uint64_t value) { return rc::shrink::towards<uint64_t>(value, 0); });
    });
  }
};

rc::Shrinkable<Case> shrinkable_case(const Plan& plan, const Entry& entry, int64_t index) {
  return rc::gen::exec([&plan, &entry, index] {
    ShrinkableChoices choices(plan, entry.op->spec.name, index);
    return draw_case(plan, entry, choices);
  })(rc::Random());
}

}  // namespace

Case indexed_case(const Plan& plan, const Entry& entry, int64_t index) {
  RandomChoices choices(plan, entry.op->spec.name, index);
  return draw_case(plan, entry, choices);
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
