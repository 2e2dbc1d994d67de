#include "generators/dispatcher/common/draw.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "generators/dispatcher/common/rules.hpp"
#include "generators/far.hpp"

namespace warpsift::dispatcher {
namespace {

struct Model {
  int64_t hidden, experts, top_k;
};

// Mixtral, Llama 4 Scout, Qwen1.5-MoE, DeepSeek-V2-Lite, Qwen3-30B, gpt-oss, DeepSeek-V3, Kimi K2,
// Qwen3-Next.
constexpr std::array<Model, 9> models{{{4096, 8, 2},
                                       {5120, 16, 1},
                                       {2048, 60, 4},
                                       {2048, 64, 6},
                                       {2048, 128, 8},
                                       {2880, 128, 4},
                                       {7168, 256, 8},
                                       {7168, 384, 8},
                                       {2048, 512, 10}}};
constexpr std::array<int64_t, 5> typical_hidden{2048, 2880, 4096, 5120, 7168};
constexpr std::array<int64_t, 5> typical_top_k{2, 4, 6, 8, 10};
constexpr std::array<int64_t, 9> typical_experts{8, 16, 32, 60, 64, 128, 256, 384, 512};
constexpr std::array<int64_t, 3> typical_ranks{2, 4, 8};
constexpr std::array<int64_t, 5> typical_alignments{8, 16, 32, 64, 128};

/// The least budget, in elements, that holds a few tokens of a real model.
constexpr int64_t model_budget = int64_t{1} << 18;

/// Budgets of this size or more are rare, so most of their cases use at least half of the budget.
constexpr int64_t tall_budget = int64_t{1} << 13;

/// Makes the choices of one batch, in a fixed order.
class BatchDraw {
 public:
  BatchDraw(Verb verb, Choices& choices, const Scope& scope)
      : choices_(choices),
        contract_(scope.contract),
        budget_(scope.elements),
        allowed_(verb, contract_),
        batch_{verb} {}

  Batch draw() {
    if (allowed_.rows) batch_.dtype = choices_.pick(contract_.dtypes);
    batch_.index_dtype = choices_.pick(contract_.index_dtypes);
    draw_model();
    if (batch_.ep_size > 1 && contract_.takes("expert_map")) {
      batch_.expert_map = choices_.pick({ExpertMap::linear, ExpertMap::round_robin, ExpertMap::shuffled});
    }
    batch_.verb == Verb::align ? draw_blocks() : draw_alignment();
    draw_height();
    draw_data();
    draw_layout();
    return batch_;
  }

 private:
  int64_t size(std::string_view name, int64_t low, int64_t high, std::span<const int64_t> real = {}) {
    return draw_size(choices_, contract_, name, low, std::max(low, high), real);
  }
  /// The size nearest to `wanted` that the contract allows.
  int64_t size_near(std::string_view name, int64_t wanted) { return size(name, wanted, wanted); }

  void draw_model() {
    const bool spread = allowed_.expert_parallel && choices_.one_in(2);
    batch_.ep_size = spread ? size("ep_size", 2, choices_.one_in(8) ? max_ranks : 8, typical_ranks)
                            : size_near("ep_size", 1);
    batch_.ep_rank = choices_.between(0, batch_.ep_size - 1);
    const auto share_of = [&](int64_t experts) { return (experts + batch_.ep_size - 1) / batch_.ep_size; };

    // Without rows, a real model fits a much smaller budget.
    if (budget_ >= (batch_.verb == Verb::align ? tall_budget : model_budget) && !choices_.one_in(3)) {
      const Model model = choices_.pick(models);
      batch_.top_k = size_near("top_k", model.top_k);
      batch_.local_experts = size_near("local_experts", share_of(std::max(model.experts, batch_.top_k)));
      batch_.hidden = size_near("hidden", allowed_.rows ? model.hidden : 1);
    } else {
      const int64_t most_k = choices_.one_in(8) ? max_top_k : 10;
      batch_.top_k = size("top_k", 1, std::min(most_k, budget_ / 4), typical_top_k);
      const int64_t most_experts = choices_.one_in(8) ? max_local_experts : 512;
      batch_.local_experts =
          size("local_experts", share_of(batch_.top_k), std::min(most_experts, budget_ / 2), typical_experts);
      // Narrow rows leave the budget for many tokens, which test the kernels that count and sort pairs.
      const int64_t widest = choices_.one_in(3) ? 8 : std::min(max_hidden, budget_ / batch_.top_k / 2);
      batch_.hidden = size("hidden", 1, allowed_.rows ? widest : 1, typical_hidden);
    }
    // The contract's limits may have left a token too few experts to choose from.
    if (batch_.top_k > batch_.experts()) batch_.top_k = size("top_k", 1, batch_.experts());
    if (batch_.top_k > batch_.experts()) {
      batch_.local_experts = size("local_experts", share_of(batch_.top_k), max_local_experts);
    }
  }

  void draw_blocks() {
    const int64_t room = std::max<int64_t>(16, 8 * budget_ / batch_.experts());
    batch_.alignment = size("block_size", 1, std::min(max_alignment, room), typical_alignments);
  }

  void draw_alignment() {
    const int64_t room = budget_ / batch_.hidden / batch_.local_experts;
    batch_.alignment = allowed_.alignment && choices_.one_in(2)
                           ? size("alignment", 2, std::min(max_alignment, room), typical_alignments)
                           : size_near("alignment", 1);
  }

  /// The height at which the number of pairs reaches a power of two, or one token more or less. Kernels share
  /// the pairs among warps and blocks, and count them in narrow types, so their limits lie at such numbers.
  /// A draw of `tokens` alone misses them whenever `top_k` is no power of two.
  int64_t draw_height_at_pair_boundary(int64_t most) {
    const int64_t most_pairs = (most + 1) * batch_.top_k - 1;
    // Smaller budgets reach the smaller powers too, so the largest that fits is favoured.
    const int64_t pairs = choices_.one_in(3) ? choices_.spread(batch_.top_k, most_pairs) : most_pairs;
    const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(pairs)));
    const int64_t wanted = (power + batch_.top_k - 1) / batch_.top_k + choices_.pick({0, 0, 1, -1});
    const int64_t tokens = size_near("tokens", std::max<int64_t>(1, wanted));
    choices_.note_size("tokens", tokens, std::max(most, wanted));
    return tokens;
  }

  void draw_height() {
    // Where rows move, checking a pair takes about as long as checking 16 elements of a row.
    const bool ids_only = batch_.verb == Verb::align;
    const int64_t per_pair = std::max<int64_t>(batch_.hidden, ids_only || budget_ <= 4096 ? 1 : 16);
    const int64_t per_token = std::max(batch_.top_k * per_pair, ids_only ? 1 : batch_.local_experts / 8);
    const int64_t most = std::clamp<int64_t>(budget_ / per_token, 4, max_elements / 2 / max_local_experts);
    const bool padded = allowed_.padding && !choices_.one_in(4);
    const bool tall = budget_ >= tall_budget && choices_.one_in(2);
    if (choices_.one_in(48) && contract_.limit("tokens").allows(0)) {
      batch_.tokens = 0;
    } else if (choices_.one_in(budget_ >= tall_budget ? 2 : 8)) {
      batch_.tokens = draw_height_at_pair_boundary(most);
    } else if (tall) {
      batch_.tokens = size("tokens", most / 2, most);
    } else if (padded && !choices_.one_in(3)) {
      batch_.tokens = draw_graph_height(choices_, contract_, "tokens", most);
    } else {
      batch_.tokens = size("tokens", 1, most);
    }
    if (!padded) return;

    const int64_t real = draw_real_count(choices_, batch_.tokens);
    if (!allowed_.sequence_parallel || !choices_.one_in(3)) return batch_.set_real_rows(real);
    // The step's tokens may end on a rank before this one, or on one after it.
    batch_.sp_rank = choices_.between(0, 7);
    batch_.set_real_rows(real);
    if (real == 0) *batch_.real_tokens -= choices_.between(0, *batch_.real_tokens);
    if (real == batch_.tokens) *batch_.real_tokens += choices_.between(0, 2 * batch_.tokens);
  }

  Values draw_values() {
    const auto pattern = static_cast<ValuePattern>(choices_.weighted({1, 4, 2}));
    return {pattern, choices_.seed()};
  }

  void draw_data() {
    batch_.routing.pattern = static_cast<RoutingPattern>(choices_.weighted({1, 4, 2, 1, 1, 2, 1}));
    batch_.routing.seed = choices_.seed();
    if (allowed_.sentinels) batch_.routing.sentinels = static_cast<Sentinels>(choices_.weighted({4, 1, 1}));
    if (allowed_.repeats) batch_.routing.repeats = static_cast<Repeats>(choices_.weighted({8, 2, 1, 1}));
    if (batch_.verb != Verb::align) {
      batch_.rows = draw_values();
      batch_.weights = draw_values();
    }
    if (batch_.verb == Verb::combine && !choices_.one_in(3)) batch_.shuffle = choices_.seed();
    if (contract_.takes("scale") && choices_.one_in(2)) {
      batch_.scale = std::min(draw_routed_scale(choices_), batch_.most_scale());
    }

    batch_.padding.ids = static_cast<GarbageIds>(allowed_.wild_ids ? choices_.weighted({1, 4, 1, 2})
                                                                   : choices_.weighted({1, 4, 1}));
    if (batch_.verb == Verb::align) return;
    batch_.padding.values = draw_garbage_values(choices_, allowed_.non_finite);
  }

  void draw_layout() {
    if (!(allowed_.row_stride || allowed_.offset) || !choices_.one_in(3)) return;
    // Multiples of 8 elements keep rows aligned for vector loads. The others force a kernel's scalar path.
    constexpr std::array<int64_t, 8> amounts{1, 2, 3, 4, 8, 8, 16, 64};
    for (const auto which : each_placement) {
      if (batch_.verb == Verb::align && which != &Placements::ids) continue;
      if (allowed_.row_stride && choices_.one_in(3)) (batch_.layout.*which).row_gap = choices_.pick(amounts);
      if (allowed_.offset && choices_.one_in(4)) (batch_.layout.*which).offset = choices_.pick(amounts);
    }
  }

  Choices& choices_;
  const Contract& contract_;
  int64_t budget_;
  AllowedFeatures allowed_;
  Batch batch_;
};

}  // namespace

GarbageValues draw_garbage_values(Choices& choices, bool non_finite) {
  return static_cast<GarbageValues>(non_finite ? choices.weighted({1, 2, 4, 1}) : choices.weighted({1, 2}));
}

float draw_routed_scale(Choices& choices) { return choices.pick({2.5F, 2.827F, 16.0F, 0.5F}); }

Batch draw_batch(Verb verb, Choices& choices, const Scope& scope) {
  Batch batch = BatchDraw(verb, choices, scope).draw();
  draw_far(choices, scope, batch.far, [&] { return !why_outside(batch, scope.contract); });
  batch.alone = verb == Verb::combine && draw_alone(choices, scope.contract);
  return batch;
}

}  // namespace warpsift::dispatcher
