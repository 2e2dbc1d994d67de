// sampler.logprobs: the chosen token's log-probability and rank, and the most likely tokens.
#include <numeric>
#include <set>
#include <span>
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

/// One row of logits, which has a distribution unless all are -inf.
class Distribution {
 public:
  Distribution(Reference& call, int64_t row) : by_logits_(call.says("ranks_by", "logits")) {
    const Reals logits = call.reals("logits");
    for (int64_t token = 0; token < logits.size(1); ++token) logits_.push_back(logits(row, token));
    peak_ = *std::ranges::max_element(logits_);
    Sum weights;
    for (const Real logit : logits_) weights += exp(logit - peak_);
    log_sum_ = log(weights.total());
  }

  bool exists() const { return peak_ > -INFINITY; }
  Real log_prob(int64_t token) const { return logits_[token] - peak_ - log_sum_; }

  /// Whether a kernel may take two tokens for equally likely. Log-probs in float32 can merge near ones.
  bool tie(int64_t one, int64_t other) const {
    const double logit = logits_[one].value();
    const double reach = std::abs(logit) + std::abs(peak_.value()) + std::log(std::ssize(logits_));
    return logits_[one] == logits_[other] || (!by_logits_ && std::isfinite(logit) &&
                                              std::abs(logit - logits_[other].value()) <= 0x1p-21 * reach);
  }

  /// The least and the greatest rank of a token: ties count as behind it, or as ahead.
  std::pair<int64_t, int64_t> ranks(int64_t token, bool with_near_ties) const {
    std::pair<int64_t, int64_t> range{1, 0};
    for (int64_t other = 0; other < std::ssize(logits_); ++other) {
      const bool tied = with_near_ties ? tie(token, other) : logits_[other] == logits_[token];
      range.first += logits_[other] > logits_[token] && !tied ? 1 : 0;
      range.second += logits_[other] > logits_[token] || tied ? 1 : 0;
    }
    return range;
  }

  std::vector<int64_t> most_likely(int64_t count) const {
    std::vector<int64_t> tokens(logits_.size());
    std::iota(tokens.begin(), tokens.end(), 0);
    std::ranges::partial_sort(tokens, tokens.begin() + count, std::greater(),
                              [&](int64_t token) { return std::pair(logits_[token].value(), -token); });
    tokens.resize(count);
    return tokens;
  }

 private:
  bool by_logits_;
  std::vector<Real> logits_;
  Real peak_;
  Real log_sum_;
};

/// Keeps the target's rank if the contract allows it, and otherwise gives the nearest that it does.
void correct_rank(Reference& call, const Distribution& row, int64_t token, int64_t& rank) {
  auto [least, greatest] = row.ranks(token, true);
  if (call.says("rank_ties", "best")) greatest = std::min(greatest, row.ranks(token, false).first);
  if (call.says("rank_ties", "worst")) least = std::max(least, row.ranks(token, false).second);
  rank = std::clamp(rank, least, greatest);
}

/// Keeps the target's list if it differs from the right one only among ties, and otherwise replaces it.
void correct_top(const Distribution& row, int64_t vocab, std::span<int64_t> chosen) {
  const std::vector<int64_t> best = row.most_likely(std::ssize(chosen));
  std::set<int64_t> seen;
  auto unused = best.begin();
  for (std::size_t place = 0; place < chosen.size(); ++place) {
    const int64_t token = chosen[place];
    while (seen.contains(*unused)) ++unused;
    if (token < 0 || token >= vocab || seen.contains(token) || !row.tie(best[place], token))
      chosen[place] = *unused;
    seen.insert(chosen[place]);
  }
}

void log_probs(Reference& call) {
  for (int64_t index = 0; index < call.integer("rows"); ++index) {
    const Distribution row(call, index);
    const int64_t token = call.ints("tokens")(index);
    if (!row.exists()) continue;
    if (call.has("log_probs")) call.reals("log_probs")(index) = row.log_prob(token);
    if (call.has("ranks")) correct_rank(call, row, token, call.ints("ranks")(index));
    if (!call.has("top_ids")) continue;
    const std::span<int64_t> top(&call.ints("top_ids")(index, 0), call.integer("top_n"));
    correct_top(row, call.integer("vocab"), top);
    for (std::size_t place = 0; place < top.size(); ++place)
      call.reals("top_log_probs")(index, place) = row.log_prob(top[place]);
  }
}

}  // namespace

define::Op sampler_logprobs() {
  return define::Op("sampler.logprobs", log_probs)
      .summary("Gives the chosen token's log-probability and rank, and the most likely tokens")
      .size(Size("rows").padded())
      .size(Size("vocab").typical({32000, 50257, 128256, 151936, 201088, 262144}))
      .size(Size("top_n").max("vocab").typical({1, 5, 20}))
      .input("logits", Floats({"rows", "vocab"}).masks(),
             "The scores. A row of only -inf may give any result.")
      .input("tokens", Indices({"rows"}, "vocab"), "The token that was chosen for each row.")
      .output("log_probs", Floats({"rows"}).dtype("float32").optional(), "The chosen token's log-softmax.")
      .output("ranks", Integers({"rows"}).given().exact().optional(),
              "The chosen token's rank, where the most likely token has 1.")
      .output("top_ids", Integers({"rows", "top_n"}).given().exact().optional(),
              "The most likely tokens, from the most likely down.")
      .output("top_log_probs", Floats({"rows", "top_n"}).dtype("float32").with("top_ids"),
              "The log-softmax of those tokens.")
      .input("top_n", ValueOf("top_n").with("top_ids"), "How many tokens to list.")
      .one_of({"log_probs", "ranks", "top_ids"})
      .rule("rank_ties", {"any", "best", "worst"},
            "Whether the chosen token ranks anywhere among those that tie with it (`any`), ahead of them "
            "(`best`) or behind them (`worst`).")
      .rule("ranks_by", {"log_probs", "logits"},
            "What is compared. With `log_probs`, logits so close that float32 log-probs can merge them may "
            "count as tied.");
}

}  // namespace warpsift::schemas
