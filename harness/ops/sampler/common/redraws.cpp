#include "harness/ops/sampler/common/redraws.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generators/noise.hpp"
#include "generators/sampler/common/recipe.hpp"

namespace warpsift::sampler {
namespace {

/// The step between offsets. It exceeds what one call can use of its stream, and is no multiple of the period
/// of a counter that wraps.
constexpr int64_t offset_step = 4 * most_elements + 4;

}  // namespace

std::vector<int> Redraws::launch(Fresh fresh) {
  const Call& call = prepare(fresh);
  launcher_.launch("run");
  return outcomes(call);
}

std::vector<int> Redraws::replay(Fresh fresh) {
  const Call& call = prepare(fresh);
  launcher_.replay();
  return outcomes(call);
}

void Redraws::capture() {
  prepare({});
  launcher_.capture();
}

void Redraws::require(Verdict verdict, const std::string& rows) const {
  if (!verdict.failure) return;
  verdict.failure->summary +=
      fmt::format(" (in a batch of {} copies of {}, with seed {})", height(), rows, seed_);
  throw CaseEnded{std::move(verdict)};
}

const Call& Redraws::prepare(Fresh fresh) {
  if (fresh.seed) seed_ = noise64(~first_seed_, seeds_used_++) >> 1;
  if (fresh.offset) offset_ = (offset_ + offset_step) % (int64_t{1} << 52);
  Call& call = launcher_.new_call();
  fill(call, seed_, offset_);
  if (fresh.but_first_row) {
    const int64_t slot = call.has("request_ids") ? call.before("request_ids").integer({0}) : 0;
    call.before("seeds").set_integer({slot}, static_cast<int64_t>(first_seed_));
  }
  return call;
}

std::string tokens_text(const Bin& bin) {
  constexpr std::size_t most_named = 6;
  const std::size_t count = bin.tokens.size();
  std::string text = fmt::format("token{} {}", count > 1 ? "s" : "",
                                 fmt::join(std::span(bin.tokens).first(std::min(count, most_named)), ", "));
  if (count > most_named) text += fmt::format(" and {} more up to {}", count - most_named, bin.tokens.back());
  return text;
}

Failure misdrawn(const char* rule, const std::string& what, const char* draws, Chance chance, Hits seen) {
  const std::string low = fmt::format("{:.3g}", 100 * chance.low);
  const std::string high = fmt::format("{:.3g}", 100 * chance.high);
  const std::string expected = low == high ? low + " %" : fmt::format("{} to {} %", low, high);
  const std::string actual = fmt::format(
      "{:.3g} % ({} of {})", 100 * static_cast<double>(seen.hits) / static_cast<double>(seen.draws),
      seen.hits, seen.draws);
  return {Check::distribution, rule, fmt::format("{} {} of the {}; got {}", what, expected, draws, actual),
          expected, actual};
}

}  // namespace warpsift::sampler
