#include "harness/ops/sampler/common/judge.hpp"

#include <fmt/format.h>

#include <cmath>

#include "generators/sampler/common/input_rules.hpp"
#include "harness/ops/sampler/common/explain.hpp"
#include "harness/ops/sampler/common/features.hpp"
#include "harness/ops/sampler/common/spec.hpp"
#include "harness/ops/sampler/common/wording.hpp"
#include "harness/run/claims.hpp"

namespace warpsift::sampler {
namespace {

/// The rows of a floating-point matrix, as float32.
class RowReader {
 public:
  explicit RowReader(Tensor matrix)
      : matrix_(matrix), converted_(matrix.dtype() == DType::float32 ? 0 : matrix.size(1)) {}

  const Tensor& matrix() const { return matrix_; }

  /// Valid until the next call.
  Floats operator()(int64_t row) {
    if (converted_.empty())
      return {matrix_.data<const float>({row}), static_cast<std::size_t>(matrix_.size(1))};
    matrix_.read({row}, converted_);
    return converted_;
  }

 private:
  Tensor matrix_;
  std::vector<float> converted_;
};

bool is_poison(const Tensor& tensor, Tensor::Index first, int64_t count) {
  const std::byte* bytes = tensor.address(first);
  return count_where(static_cast<int>(count * size_of(tensor.dtype())),
                     [=](int i) { return bytes[i] != poison; }) == 0;
}

/// Judges the rows of one call.
class Judge {
 public:
  Judge(const Recipe& recipe, const Contract& contract, const Call& call, Features& features)
      : recipe_(recipe),
        contract_(contract),
        call_(call),
        features_(features),
        rules_(rules_of(contract, recipe)),
        has_top_k_(call.has("top_k")),
        has_top_p_(call.has("top_p")),
        inputs_(call.before(name_of(recipe.input))),
        scratch_(recipe.vocab) {
    if (recipe.verb == Verb::filter) {
      results_name_ = "out";
      form_ =
          contract.rule<FilterOutput>("output") == FilterOutput::masked ? Form::masked : Form::probabilities;
    } else {
      tokens_ = call.after("tokens");
      if (call.has("uniforms")) uniforms_ = call.before("uniforms");
    }
    if (call.has(results_name_)) results_.emplace(call.after(results_name_));
    if (call.has("raw_log_probs")) raw_.emplace(call.after("raw_log_probs"));
  }

  bool too_close() const { return too_close_; }

  std::optional<Failure> real_row(int64_t index) {
    const Floats values = inputs_(recipe_.source_of(index));
    const std::optional<float> top = top_of_distribution(values, rules_.probs);
    if (!top) {
      features_.note("no distribution");
      const bool needs_token = contract_.rule<NonFinite>("non_finite") == NonFinite::valid_token;
      return needs_token ? token_in_range(index) : std::nullopt;
    }
    if (auto failure = raw_row(index, values)) return failure;
    const Settings& settings = recipe_.settings_of(index);
    const Filters filters = filters_of(settings, recipe_.vocab, has_top_k_, has_top_p_);
    const Weights weights(values, filters.temperature, rules_, top);
    const Survivors survivors = find_survivors(weights, filters, scratch_);
    const JudgedRow row{index, settings, filters, weights, survivors};
    too_close_ = too_close_ || survivors.too_close;
    note_row(row, features_);

    if (!results_) return token(row, {});
    const Output output{form_, results_->matrix().dtype(), (*results_)(index)};
    if (const auto violation = find_violation(weights, survivors, output, scratch_)) {
      return explained(wrong_output(row, output, *violation), call_, row, results_name_, output, *violation);
    }
    return tokens_ ? token(row, output.values) : std::nullopt;
  }

  std::optional<Failure> padding_row(int64_t index, Padding rule) const {
    if (rule == Padding::untouched) {
      for (const std::string_view name : {results_name_, std::string_view("raw_log_probs")}) {
        if (call_.has(name) && !is_poison(call_.after(name), {index}, recipe_.vocab))
          return padding_written(index, {std::string(name), {index, 0}, recipe_.vocab});
      }
      if (!tokens_ || is_poison(*tokens_, {index}, 1)) return std::nullopt;
      return padding_written(index, token_of(index));
    }
    const int64_t token = tokens_->integer({index});
    if (rule == Padding::minus_one ? token == -1 : token >= 0 && token < recipe_.vocab) return std::nullopt;
    const std::string wanted = rule == Padding::minus_one ? "-1" : fmt::format("0 to {}", recipe_.vocab - 1);
    return claiming({Check::oracle, "padding_token",
                     fmt::format("row {} is padding, so its token must be {}; got {}", index, wanted, token),
                     wanted, fmt::format("{}", token)},
                    call_, rule == Padding::minus_one ? token_of(index).are(-1) : in_range(index));
  }

 private:
  static Elements token_of(int64_t index) { return {"tokens", {index}}; }
  Condition in_range(int64_t index) const { return token_of(index).are_within(0, recipe_.vocab - 1); }

  Failure padding_written(int64_t index, const Elements& left) const {
    const std::string mark = call_.has("real_rows") ? fmt::format("real_rows = {}", recipe_.real_row_count())
                                                    : "its request id is -1";
    return claiming({Check::memory, "padding_written",
                     fmt::format("row {} of {} is padding, as {}, and was written", index, left.tensor, mark),
                     "untouched", "written"},
                    call_, unwritten(call_, left));
  }

  /// Raw log-probs are those of a row with every setting off.
  std::optional<Failure> raw_row(int64_t index, Floats values) {
    if (!raw_) return std::nullopt;
    const Settings off;
    const Filters filters = filters_of(off, recipe_.vocab, false, false);
    const Weights weights(values, filters.temperature, rules_);
    const Survivors survivors = find_survivors(weights, filters, scratch_);
    const Output output{Form::log_probs, DType::float32, (*raw_)(index)};
    const auto violation = find_violation(weights, survivors, output, scratch_);
    if (!violation) return std::nullopt;
    const JudgedRow row{index, off, filters, weights, survivors};
    return explained(wrong_raw_log_probs(row, output, *violation), call_, row, "raw_log_probs", output,
                     *violation);
  }

  std::optional<Failure> token_in_range(int64_t index) const {
    const int64_t token = tokens_->integer({index});
    if (token >= 0 && token < recipe_.vocab) return std::nullopt;
    return claiming(
        {Check::oracle, "token_range",
         fmt::format("row {}: token {} is outside a vocabulary of {}", index, token, recipe_.vocab),
         fmt::format("0 to {}", recipe_.vocab - 1), fmt::format("{}", token)},
        call_, in_range(index));
  }

  std::optional<Failure> token(const JudgedRow& row, Floats log_probs) const {
    if (auto failure = token_in_range(row.index)) return failure;
    const auto token = static_cast<int>(tokens_->integer({row.index}));
    if (!row.survivors.may.contains(row.weights.values()[token], token))
      return explained(drew_dropped_token(row, token), call_, row, token);
    // A uniform of 0 falls on the first token with any mass, however little.
    const bool has_mass = row.weights.values()[token] > (rules_.probs ? 0 : -infinity);
    if (has_mass && uniforms_ && uniforms_->number({row.index}) == 0) return std::nullopt;
    if (is_impossible(row.weights, token))
      return explained(drew_impossible_token(row, token), call_, row, token);
    // The draw and the log-probs may come from two kernels, which may round an edge differently.
    if (log_probs.empty() || log_probs[token] > -infinity || row.survivors.too_close) return std::nullopt;
    return claiming({Check::oracle, "token_log_prob",
                     fmt::format("row {}: drew token {}, but gave it a log-prob of -inf", row.index, token),
                     "a finite log-prob for the token drawn", "-inf"},
                    call_, Elements{"log_probs", {row.index, token}}.are_not(-infinity),
                    {token_of(row.index).are(token)});
  }

  const Recipe& recipe_;
  const Contract& contract_;
  const Call& call_;
  Features& features_;
  Rules rules_;
  bool has_top_k_;
  bool has_top_p_;
  RowReader inputs_;
  std::string_view results_name_ = "log_probs";
  Form form_ = Form::log_probs;
  std::optional<RowReader> results_;
  std::optional<RowReader> raw_;
  std::optional<Tensor> tokens_;
  std::optional<Tensor> uniforms_;
  Scratch scratch_;
  bool too_close_ = false;
};

}  // namespace

Filters filters_of(const Settings& settings, int64_t vocab, bool has_top_k, bool has_top_p) {
  Filters filters{.temperature = settings.temperature, .min_p = settings.min_p};
  if (has_top_k) filters.top_k = settings.top_k.value_or(vocab);
  if (has_top_p) filters.top_p = settings.top_p.value_or(1);
  return filters;
}

Verdict judge(const Recipe& recipe, const Contract& contract, const Call& call, Features& features) {
  note_batch(recipe, features);
  Judge judge(recipe, contract, call, features);
  for (int64_t row = 0; row < recipe.real_row_count(); ++row) {
    if (auto failure = judge.real_row(row)) return Verdict::fail(std::move(*failure));
  }
  const auto padding = contract.rule<Padding>("padding");
  for (int64_t row = recipe.real_row_count(); row < recipe.outputs() && padding != Padding::unspecified;
       ++row) {
    if (auto failure = judge.padding_row(row, padding)) return Verdict::fail(std::move(*failure));
  }
  return judge.too_close() ? Verdict::too_close() : Verdict::pass();
}

}  // namespace warpsift::sampler
