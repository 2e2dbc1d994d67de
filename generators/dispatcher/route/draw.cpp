// Draws cases of dispatcher.route.
#include <algorithm>
#include <array>
#include <cmath>

#include "generators/dispatcher/common/draw.hpp"
#include "generators/dispatcher/common/rules.hpp"
#include "generators/dispatcher/route/rules.hpp"
#include "model/errors.hpp"

namespace warpsift::dispatcher {
namespace {

struct Router {
  int64_t experts, top_k, groups, kept_groups;
};

// Mixtral, Qwen1.5-MoE, DeepSeek-V2-Lite, Qwen3-30B, gpt-oss, DeepSeek-V2, DeepSeek-V3, Kimi K2, Qwen3-Next,
// Kimi K3.
constexpr std::array<Router, 10> routers{{{8, 2, 1, 1},
                                          {60, 4, 1, 1},
                                          {64, 6, 1, 1},
                                          {128, 8, 1, 1},
                                          {128, 4, 1, 1},
                                          {160, 6, 8, 3},
                                          {256, 8, 8, 4},
                                          {384, 8, 1, 1},
                                          {512, 10, 1, 1},
                                          {896, 16, 1, 1}}};
constexpr std::array<int64_t, 12> router_experts{8, 16, 32, 60, 64, 72, 128, 160, 192, 256, 384, 512};
constexpr std::array<int64_t, 5> router_top_k{2, 4, 6, 8, 10};
constexpr std::array<int64_t, 2> router_groups{2, 8};
constexpr std::array<int64_t, 2> router_shared{1, 2};

/// The least budget, in elements, that holds a few tokens of a real model.
constexpr int64_t router_budget = 1024;

/// A shift of 2 to this power, plus any spread that is drawn, is finite in every dtype.
constexpr int64_t max_shift_exponent = 14;

/// At most this many clear rows are picked for a batch, since finding each costs a run of the reference.
constexpr int64_t most_picks = 48;
/// A CUDA graph needs several rows, so that its replays can get other data than its capture.
constexpr int64_t least_picks_in_graph = 4;
/// The logits are drawn again after this many consecutive rows that are not clear.
constexpr int64_t most_misses = 6;
constexpr int most_redraws = 12;

/// Makes the choices of one case, in a fixed order.
class RouteDraw {
 public:
  RouteDraw(Choices& choices, const Scope& scope, const IsClear& is_clear)
      : choices_(choices), contract_(scope.contract), budget_(scope.elements), is_clear_(is_clear) {}

  RouteRecipe draw() {
    r_.dtype = choices_.pick(contract_.dtypes);
    r_.index_dtype = choices_.pick(contract_.index_dtypes);
    draw_router();
    draw_height();
    draw_logits();
    if (contract_.takes("bias") && choices_.one_in(2)) draw_bias();
    r_.scoring = choices_.pick({Scoring::softmax, Scoring::sigmoid});
    r_.renormalize = choices_.one_in(2);
    if (contract_.takes("scale") && choices_.one_in(3)) r_.scale = draw_routed_scale(choices_);
    draw_shared_experts();

    constexpr std::array<int64_t, 6> amounts{1, 2, 3, 4, 8, 64};
    if (contains(contract_.layouts, "row_stride") && choices_.one_in(6))
      r_.layout.row_gap = choices_.pick(amounts);
    if (contains(contract_.layouts, "offset") && choices_.one_in(8))
      r_.layout.offset = choices_.pick(amounts);
    r_.alone = draw_alone(choices_, contract_);
    r_ = with_fixed_settings(r_, contract_);
    prefer_clear_rows();
    return r_;
  }

 private:
  int64_t size(std::string_view name, int64_t low, int64_t high, std::span<const int64_t> real = {}) {
    return draw_size(choices_, contract_, name, low, std::max(low, high), real);
  }

  /// The counts of groups that split the experts evenly, and that the contract allows.
  std::vector<int64_t> group_counts() const {
    std::vector<int64_t> counts;
    const int64_t most = contract_.takes("groups") ? std::clamp<int64_t>(r_.experts / 2, 1, max_groups) : 1;
    const std::vector<int64_t> listed = listed_sizes(contract_, "groups", router_groups);
    for (int64_t count = 1; count <= most; ++count) {
      const bool allowed = listed.empty() ? contract_.limit("groups").allows(count) : contains(listed, count);
      if (r_.experts % count == 0 && allowed) counts.push_back(count);
    }
    return counts;
  }

  /// Draws experts, top_k and groups. False if the contract's limits on them do not go together.
  bool try_router(int64_t most_experts) {
    const bool real = budget_ >= router_budget && choices_.one_in(3);
    const Router model = real ? choices_.pick(routers) : Router{};
    r_.experts = real ? size("experts", model.experts, model.experts)
                      : size("experts", 1, most_experts, router_experts);
    const int64_t most_k = std::min(choices_.one_in(8) ? max_top_k : 10, r_.experts);
    r_.top_k = real ? size("top_k", model.top_k, model.top_k) : size("top_k", 1, most_k, router_top_k);
    const std::vector<int64_t> counts = group_counts();
    if (counts.empty() || r_.top_k > r_.experts) return false;

    r_.groups = choices_.one_in(2) ? choices_.pick(counts) : counts.front();
    if (real && contains(counts, model.groups)) r_.groups = model.groups;
    const int64_t group_size = r_.experts / r_.groups;
    const int64_t least = (r_.top_k + group_size - 1) / group_size;
    const bool by_share = contract_.rule<GroupScore>("group_score") == GroupScore::top_share;
    const int64_t most = by_share ? std::min(r_.groups, r_.top_k) : r_.groups;
    if (real) {
      r_.kept_groups = std::clamp(model.kept_groups, least, most);
    } else if (contains(contract_.recompiles_on, "groups")) {
      r_.kept_groups = choices_.pick({least, std::max(least, most / 2)});
    } else {
      r_.kept_groups = choices_.spread(least, most);
    }
    return true;
  }

  void draw_router() {
    if (try_router(std::min(choices_.one_in(8) ? max_router_experts : 512, budget_))) return;
    for (int tries = 0; tries < 4; ++tries) {
      if (try_router(512)) return;
    }
    // Once the fuzzer's bytes have run out, every try gives the same sizes. So the last resort is a search
    // for the smallest router.
    const Limit& top_k = contract_.limit("top_k");
    r_.top_k = 1;
    while (r_.top_k < max_top_k && !top_k.allows(r_.top_k)) ++r_.top_k;
    for (r_.experts = r_.top_k; r_.experts <= max_router_experts; ++r_.experts) {
      if (!contract_.limit("experts").allows(r_.experts) || group_counts().empty()) continue;
      r_.groups = group_counts().front();
      r_.kept_groups = std::min(r_.groups, r_.top_k);
      return;
    }
    throw InputError("the contract of dispatcher.route: limits: no experts, top_k and groups go together");
  }

  void draw_height() {
    // Each round of a top-k costs about as much as a few dozen logits.
    const int64_t per_token = std::max(r_.experts, budget_ > 1024 ? 32 * r_.top_k : 1);
    const int64_t most = std::clamp<int64_t>(budget_ / per_token, 4, max_elements / 2 / max_router_experts);
    const bool padded = contract_.takes("real_tokens") && choices_.one_in(2);
    if (choices_.one_in(48) && contract_.limit("tokens").allows(0)) {
      r_.tokens = 0;
    } else if (padded && !choices_.one_in(3)) {
      r_.tokens = draw_graph_height(choices_, contract_, "tokens", most);
    } else {
      r_.tokens = size("tokens", 1, most);
    }
    if (!padded) return;
    r_.real_rows = draw_real_count(choices_, r_.tokens);
    const bool any = contract_.rule<PaddingValues>("padding_values") == PaddingValues::any;
    r_.padding = draw_garbage_values(choices_, any);
  }

  void draw_shared_experts() {
    if (!contract_.takes("shared_experts")) return;
    const Limit& limit = contract_.limit("shared_experts");
    if (limit.allows(0) && (choices_.one_in(2) || limit.max == 0)) return;
    r_.shared_experts = size("shared_experts", 1, choices_.one_in(4) ? max_shared_experts : 2, router_shared);
    if (contract_.takes("shared_scale") && choices_.one_in(2))
      r_.shared_scale = choices_.pick({0.5F, 0.125F, 0.4F, 3.0F});
  }

  void draw_logits() {
    Scores& logits = r_.logits;
    logits.pattern = static_cast<ScorePattern>(choices_.weighted({1, 6, 3, 2, 2, 1}));
    logits.seed = choices_.seed();
    // Past 17 a sigmoid rounds to 1, past 88 an exponential overflows, and past 104 it underflows to 0.
    logits.spread = choices_.one_in(4) ? choices_.pick({0.01F, 30.0F, 100.0F, 300.0F, 16384.0F})
                                       : choices_.pick({1.0F, 4.0F, 8.0F});
    if (choices_.one_in(4)) {
      logits.shift =
          choices_.pick({-4.0F, 4.0F, -20.0F, 20.0F, -90.0F, 90.0F, -200.0F, 200.0F, -16384.0F, 16384.0F});
    }
    const auto allowed = contract_.rule<NonFiniteLogits>("non_finite");
    if (allowed == NonFiniteLogits::never || !choices_.one_in(5)) return;
    logits.specials = allowed == NonFiniteLogits::masks
                          ? Specials::masks
                          : choices_.pick({Specials::masks, Specials::rows, Specials::scattered});
  }

  void draw_bias() {
    Scores& bias = r_.bias.emplace();
    bias.pattern = static_cast<ScorePattern>(choices_.weighted({2, 6, 2, 1, 1, 1}));
    bias.seed = choices_.seed();
    bias.spread = choices_.pick({0.125F, 1.0F, 0.001F, 4.0F});
    bias.shift = draw_bias_shift();
  }

  /// Load balancing lets all biases drift together, in either direction. The drift is none, about as large as
  /// a score, of any size, or the largest that a recipe can hold.
  float draw_bias_shift() {
    const int kind = choices_.weighted({2, 4, 1, 1});
    if (kind == 0) return 0;
    const int64_t exponent =
        kind == 3 ? max_shift_exponent : choices_.between(-2, kind == 1 ? 3 : max_shift_exponent);
    return std::ldexp(choices_.pick({1.0F, -1.0F}), static_cast<int>(exponent));
  }

  /// Looks for rows of the logits' pattern that are clear, and has the tokens take those.
  bool pick_clear_rows() {
    const int64_t wanted = std::clamp(r_.tokens, contract_.capturable ? least_picks_in_graph : 1, most_picks);
    std::vector<int64_t> picks;
    int64_t row = 0;
    for (int64_t misses = 0; std::ssize(picks) < wanted && misses < most_misses; ++row) {
      misses = is_clear_(r_, row) ? 0 : misses + 1;
      if (misses == 0) picks.push_back(row);
    }
    if (std::ssize(picks) < std::min(wanted, least_picks_in_graph)) return false;
    // In float32, a pattern whose first rows are all clear is rarely unclear later, so all its rows are used.
    const bool enough = (row == most_picks && !is_narrow()) || (row == r_.tokens && !contract_.capturable);
    if (row > std::ssize(picks) || !enough) r_.logits.picks = picks;
    return true;
  }

  /// Draws logits and a bias under which few experts compete for a token's last slot, so near-ties are rare.
  void draw_separated_scores() {
    Scores& logits = r_.logits;
    logits.pattern = choices_.one_in(4) ? ScorePattern::levels : ScorePattern::bell;
    logits.seed = choices_.seed();
    logits.spread = choices_.pick({4.0F, 2.0F, 8.0F});
    logits.shift = choices_.pick({0.0F, -1.0F});
    logits.leaders = std::min(r_.top_k * choices_.pick({2, 1, 3}) + 1, r_.experts);
    if (!r_.bias) return;
    r_.bias->seed = choices_.seed();
    r_.bias->spread = choices_.pick({0.125F, 0.03125F, 0.5F});
    r_.bias->shift = choices_.pick({0.0F, 0.0F, 0.5F, -0.5F});
  }

  bool is_narrow() const {
    return r_.dtype != DType::float32 && contract_.rule<Accumulator>("working_dtype") == Accumulator::input;
  }

  /// One token that is not clear makes a case undecided, so most cases get only clear rows. Some stay as they
  /// were drawn, since saturated scores and near-ties have bugs of their own. Fewer stay in 16-bit
  /// arithmetic, where most such cases are undecided.
  void prefer_clear_rows() {
    if (r_.tokens == 0 || choices_.one_in(is_narrow() ? 7 : 4)) return;
    for (int redraws = 0; !pick_clear_rows() && redraws < most_redraws; ++redraws) draw_separated_scores();
  }

  Choices& choices_;
  const Contract& contract_;
  int64_t budget_;
  const IsClear& is_clear_;
  RouteRecipe r_;
};

}  // namespace

RouteRecipe draw_route(Choices& choices, const Scope& scope, const IsClear& is_clear) {
  return RouteDraw(choices, scope, is_clear).draw();
}

}  // namespace warpsift::dispatcher
