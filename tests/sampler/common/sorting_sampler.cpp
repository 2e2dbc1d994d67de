#include <algorithm>
#include <cmath>
#include <numeric>

#include "generators/noise.hpp"
#include "harness/run/pieces.hpp"
#include "tests/sampler/common/support.hpp"

namespace warpsift::sampler::test {
namespace {

using Values = std::vector<float>;
using Tokens = std::vector<int>;

class SortingSampler {
 public:
  SortingSampler(const Call& call, const Contract& contract)
      : call_(call),
        contract_(contract),
        probs_(call.has("probs")),
        input_(call.before(probs_ ? "probs" : "logits")),
        vocab_(static_cast<int>(input_.size(1))),
        working_(is("working_dtype", "input") ? input_.dtype() : DType::float32),
        accumulator_(is("accumulator", "input") ? input_.dtype() : DType::float32) {}

  void run() {
    const bool samples = call_.has("tokens");
    const int64_t outputs = call_.after(samples ? "tokens" : "out").size(0);
    const int64_t first = rows_before(call_, probs_ ? "probs" : "logits");
    const int64_t unused = rows_before(call_, samples ? "tokens" : "out");
    int64_t real = call_.has("real_rows") ? call_.before("real_rows").integer({0}) - unused : outputs;
    while (real > 0 && call_.has("request_ids") && call_.before("request_ids").integer({real - 1}) == -1)
      --real;
    for (int64_t row = 0; row < real; ++row) {
      const int64_t source = call_.has("indices") ? call_.before("indices").integer({row}) - first : row;
      const int64_t place = samples && is("settings_per", "input_row") ? first + source : unused + row;
      load(source, call_.has("request_ids") ? call_.before("request_ids").integer({row}) : place);
      const bool broken = std::ranges::any_of(values_, [](float value) { return !(value < INFINITY); }) ||
                          std::ranges::max(values_) == (probs_ ? 0 : -INFINITY);
      if (broken && samples) call_.after("tokens").set_integer({row}, 0);
      if (!broken) write(row, survivors());
      if (!broken && call_.has("raw_log_probs")) write_raw(row);
    }
    for (int64_t row = real; row < outputs && samples && !is("padding", "untouched"); ++row) {
      call_.after("tokens").set_integer({row}, is("padding", "minus_one") ? -1 : 0);
    }
  }

 private:
  bool is(std::string_view rule, std::string_view value) const { return contract_.rule_text(rule) == value; }

  double setting(std::string_view name, int64_t row, double off) const {
    if (!call_.has(name)) return off;
    return contract_.takes_scalar(name) ? call_.before(name).number() : call_.before(name).number({row});
  }

  void load(int64_t source, int64_t row) {
    values_.resize(vocab_);
    input_.read({source}, values_);
    temperature_ = static_cast<float>(setting("temperature", row, 1));
    k_ = static_cast<int64_t>(setting("top_k", row, 0));
    p_ = static_cast<float>(setting("top_p", row, -1));
    min_p_ = static_cast<float>(setting("min_p", row, 0));
    if (p_ == 0 && is("top_p_off", "zero")) p_ = 1;
    if (temperature_ == 0) k_ = 1;
    if (temperature_ == 0) temperature_ = 1;

    for (float& value : values_)
      value = is("subnormals", "flushed") && std::fpclassify(value) == FP_SUBNORMAL ? 0 : value;
    scaled_ = weights_ = values_;
    for (float& value : scaled_) value = rounded_to(working_, value / temperature_);
    const Values& exponents = is("exp_error", "unshifted") ? scaled_ : values_;
    const float top = std::ranges::max(exponents);
    for (int i = 0; i < vocab_ && !probs_; ++i) {
      weights_[i] = std::exp((exponents[i] - top) / (is("exp_error", "unshifted") ? 1 : temperature_));
    }
  }

  /// Adds the terms pairwise, as a tree.
  float mass(std::span<const int> tokens, const Values& weights) const {
    if (tokens.size() <= 1) return tokens.empty() ? 0 : weights[tokens[0]];
    const std::size_t half = tokens.size() / 2;
    const float sum = mass(tokens.first(half), weights) + mass(tokens.subspan(half), weights);
    return sum > 6e4F ? sum : rounded_to(accumulator_, sum);
  }

  Values normalised(const Tokens& tokens) const {
    Values chances(vocab_);
    const float total = mass(tokens, weights_);
    for (const int token : tokens) chances[token] = rounded_to(working_, weights_[token] / total);
    return chances;
  }

  /// Sorts the tokens by what `rule` ranks, and gives those keys. Ties go to the highest id unless they may
  /// not.
  Values sort(Tokens& tokens, std::string_view rule) const {
    const bool lowest_first = is("top_k_ties", "lowest_index") || is("top_p_ties", "lowest_index") ||
                              (k_ == 1 && is("greedy", "first_argmax"));
    Values keys = is(rule, "input") ? values_ : is(rule, "scaled") ? scaled_ : normalised(tokens);
    std::ranges::sort(tokens, [&](int a, int b) {
      return keys[a] != keys[b] ? keys[a] > keys[b] : lowest_first ? a < b : a > b;
    });
    return keys;
  }

  static void cut(Tokens& sorted, const Values& keys, std::size_t count, bool whole_ties) {
    while (whole_ties && count < sorted.size() && keys[sorted[count]] == keys[sorted[count - 1]]) ++count;
    sorted.resize(std::min(count, sorted.size()));
  }

  Tokens top_k(Tokens tokens) const {
    if (k_ <= 0) return tokens;
    const bool greedy = k_ == 1 && !is("greedy", "tie_rule");
    const Values keys = sort(tokens, "top_k_ranks");
    cut(tokens, keys, k_,
        !greedy && (is("top_k_ties", "keep_all") || (is("top_k_ties", "unspecified") && k_ % 2 == 0)));
    return tokens;
  }

  Tokens top_p(Tokens tokens) const {
    if (p_ < 0 || (p_ == 1 && is("top_p_one", "keeps_all"))) return tokens;
    const Values keys = sort(tokens, "top_p_ranks");
    const bool absolute = probs_ && is("top_p_mass", "absolute") && std::ssize(tokens) == vocab_;
    const Values chances = absolute ? weights_ : normalised(tokens);
    std::size_t count = 1;
    for (double ahead = chances[tokens[0]]; count < tokens.size(); ahead += chances[tokens[count++]]) {
      const float stored = rounded_to(working_, static_cast<float>(ahead));
      if (is("top_p_edge", "exceed") ? stored > p_ : stored >= p_) break;
    }
    cut(tokens, keys, count, is("top_p_ties", "keep_all"));
    return tokens;
  }

  Tokens min_p(Tokens tokens) const {
    const float least = std::ranges::max(weights_) * min_p_;
    Tokens kept = tokens;
    std::erase_if(kept, [&](int token) { return weights_[token] < least; });
    return kept.empty() ? tokens : kept;
  }

  Tokens survivors() const {
    Tokens all(vocab_);
    std::iota(all.begin(), all.end(), 0);
    if (is("filter_order", "top_k_first")) return min_p(top_p(top_k(all)));
    if (is("filter_order", "min_p_first")) return top_p(min_p(top_k(all)));
    Tokens by_count = top_k(all);
    const Tokens by_mass = top_p(all);
    if (std::ranges::all_of(by_mass, [&](int token) { return contains(by_count, token); }))
      return min_p(by_mass);
    by_count.resize(std::min(by_count.size(), by_mass.size()));
    return min_p(by_count);
  }

  void write(int64_t row, const Tokens& kept) const {
    Values results = normalised(kept);
    if (call_.has("out")) {
      if (is("output", "masked")) {
        std::ranges::fill(results, probs_ ? 0 : -INFINITY);
        for (const int token : kept) results[token] = scaled_[token];
      }
      return call_.after("out").write({row}, results);
    }
    Tokens possible = kept;
    std::erase_if(possible, [&](int token) { return results[token] == 0; });
    call_.after("tokens").set_integer({row}, possible.at(noise64(row, vocab_) % possible.size()));
    for (float& result : results) result = std::log(result);
    if (call_.has("log_probs")) call_.after("log_probs").write({row}, results);
  }

  void write_raw(int64_t row) const {
    const double top = std::ranges::max(values_);
    Values results(vocab_);
    double total = 0;
    for (const float value : values_) total += probs_ ? value : std::exp(value - top);
    for (int i = 0; i < vocab_; ++i)
      results[i] =
          static_cast<float>((probs_ ? std::log(double{values_[i]}) : values_[i] - top) - std::log(total));
    call_.after("raw_log_probs").write({row}, results);
  }

  const Call& call_;
  const Contract& contract_;
  bool probs_;
  Tensor input_;
  int vocab_;
  DType working_;
  DType accumulator_;

  // The state of the current row.
  Values values_;
  Values scaled_;
  Values weights_;
  float temperature_ = 1;
  int64_t k_ = 0;
  float p_ = -1;
  float min_p_ = 0;
};

}  // namespace

void sorting_sampler(const Call& call, const Contract& contract) { SortingSampler(call, contract).run(); }

}  // namespace warpsift::sampler::test
