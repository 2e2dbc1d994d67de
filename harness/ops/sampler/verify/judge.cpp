#include "harness/ops/sampler/verify/judge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/ops/sampler/common/features.hpp"
#include "harness/run/claims.hpp"
#include "reference/sampler/common/weights.hpp"
#include "reference/sampler/verify/reference.hpp"

namespace warpsift::sampler {
namespace {

using Tokens = std::vector<int64_t>;
using Wrong = std::optional<Failure>;

/// Such as "token 3" or "one of 1, 3, 4".
std::string choice_text(const Tokens& tokens) {
  constexpr std::size_t most_listed = 8;
  if (tokens.size() == 1) return fmt::format("token {}", tokens.front());
  return fmt::format("one of {}{}",
                     fmt::join(std::span(tokens).first(std::min(tokens.size(), most_listed)), ", "),
                     tokens.size() > most_listed ? fmt::format(", ... ({} in all)", tokens.size()) : "");
}

std::string uniform_text(std::optional<double> uniform) {
  return uniform ? fmt::format(", uniform {}", static_cast<float>(*uniform)) : "";
}

/// Judges one row of the batch.
class RequestJudge {
 public:
  RequestJudge(const Speculation& recipe, const Contract& contract, const Call& call, Features& features)
      : recipe_(recipe),
        call_(call),
        features_(features),
        rules_{contract.rule<Edge>("accept_edge"), contract.rule<Edge>("draw_edge"),
               contract.rule<EmptyResidual>("empty_residual"), contract.rule<Summation>("summation")},
        first_argmax_(contract.rule<Greedy>("greedy") == Greedy::first_argmax),
        early_stop_(contract.rule<EarlyStop>("early_stop")),
        non_finite_(contract.rule<NonFinite>("non_finite")),
        target_(recipe.vocab),
        draft_(recipe.vocab) {
    if (call.has("own_drafts")) own_drafts_ = call.after("own_drafts");
  }

  /// Whether rounding left more than one result open in some row.
  bool too_close() const { return too_close_; }

  Wrong judge(int64_t row) {
    row_ = row;
    request_ = &recipe_.request_at(row);
    if (non_finite_ == NonFinite::tolerated) {
      for (int64_t position = 0; position <= recipe_.drafts; ++position) {
        if (!load(position)) return std::nullopt;
      }
    }
    Tokens tokens;
    for (int64_t i = 0; i <= recipe_.drafts; ++i) tokens.push_back(call_.after("tokens").integer({row, i}));
    const int64_t accepted = std::ranges::find(tokens, -1) - tokens.begin() - 1;
    if (Wrong wrong = judge_form(tokens, accepted)) return wrong;
    features_.note_count("accepted", accepted);

    for (int64_t position = 0; position <= accepted; ++position) {
      if (!load(position)) {
        features_.note("no distribution", request_->greedy ? 1 : 0);
        features_.note_count("vocab without a distribution", recipe_.vocab);
        return std::nullopt;
      }
      if (Wrong wrong = judge_own_draft(position)) return wrong;
      Wrong wrong = position < accepted ? judge_accepted(position, tokens[position])
                                        : judge_last(position, tokens[position]);
      if (!wrong) continue;
      wrong->summary = fmt::format("row {}, position {}: {}", row, position, wrong->summary);
      return with_its_claim(std::move(*wrong), position, position == accepted);
    }
    return std::nullopt;
  }

 private:
  Elements tokens_at(int64_t position, int64_t length = 1) const {
    return {"tokens", {row_, position}, length};
  }

  Elements own_draft_at(int64_t position) const { return {"own_drafts", {row_, position}}; }

  /// Adds the claim. Given the tokens before this position, the row must not go on after this token, or with
  /// `last` must not end with it.
  Failure with_its_claim(Failure failure, int64_t position, bool last) const {
    std::vector<Condition> given = as_seen(call_, tokens_at(0, position + 1));
    if (own_drafts_ && position < recipe_.drafts)
      given.insert(given.begin(), own_draft_at(position).are(draft_token(position)));
    if (!last) return claiming(std::move(failure), call_, tokens_at(position + 1).are(-1), std::move(given));
    Condition another = given.back();
    another.negated = true;
    given.pop_back();
    if (position < recipe_.drafts) given.push_back(tokens_at(position + 1).are(-1));
    return claiming(std::move(failure), call_, std::move(another), std::move(given));
  }

  int64_t draft_token(int64_t position) const {
    if (position == recipe_.drafts) return -1;
    return own_drafts_ ? own_drafts_->integer({row_, position}) : request_->drafts[position].token;
  }

  std::optional<double> uniform(std::string_view argument, double value) const {
    return call_.has(argument) ? std::optional(value) : std::nullopt;
  }

  /// Reads the two rows at a position. False if one has no distribution.
  bool load(int64_t position) {
    call_.before("target_probs").read({row_, position}, target_);
    const bool given = position < recipe_.drafts && (own_drafts_ || request_->drafts[position].draft);
    if (given) {
      call_.before("draft_probs").read({row_, position}, draft_);
    } else {
      std::ranges::fill(draft_, 0.0F);
      if (draft_token(position) >= 0) draft_[draft_token(position)] = 1;
    }
    return has_distribution(target_, true) && (!given || has_distribution(draft_, true));
  }

  Wrong judge_own_draft(int64_t position) const {
    if (!own_drafts_ || position == recipe_.drafts) return std::nullopt;
    const int64_t token = draft_token(position);
    if (token >= 0 && token < recipe_.vocab && draft_[token] > 0) return std::nullopt;
    const char* expected = "a token with some draft probability";
    return claiming(
        {Check::oracle, "draft",
         fmt::format("row {}, position {}: the draft must be {}; got {}", row_, position, expected, token),
         expected, fmt::format("token {}", token)},
        call_, own_draft_at(position).are_not(token));
  }

  Wrong judge_form(const Tokens& tokens, int64_t accepted) const {
    const auto valid = [&](int64_t i) {
      return i == 0 || i <= accepted ? tokens[i] >= 0 && tokens[i] < recipe_.vocab : tokens[i] == -1;
    };
    int64_t bad = 0;
    while (bad < std::ssize(tokens) && valid(bad)) ++bad;
    const std::string actual = fmt::format("[{}]", fmt::join(tokens, ", "));
    if (bad < std::ssize(tokens)) {
      const std::string expected =
          fmt::format("one or more tokens from 0 to {}, then only -1", recipe_.vocab - 1);
      const Failure failure{Check::oracle, "tokens",
                            fmt::format("row {}: must hold {}; got {}", row_, expected, actual), expected,
                            actual};
      if (bad > 0 && bad > accepted)
        return claiming(failure, call_, tokens_at(bad).are(-1), {tokens_at(bad - 1).are(-1)});
      return claiming(failure, call_, tokens_at(bad).are_within(bad == 0 ? 0 : -1, recipe_.vocab - 1));
    }
    if (!call_.has("accepted")) return std::nullopt;
    const int64_t count = call_.after("accepted").integer({row_});
    if (count == accepted) return std::nullopt;
    return claiming({Check::oracle, "count",
                     fmt::format("row {}: its tokens are {}, so accepted must be {}; got {}", row_, actual,
                                 accepted, count),
                     fmt::to_string(accepted), fmt::to_string(count)},
                    call_, Elements{"accepted", {row_}}.are(accepted),
                    as_seen(call_, tokens_at(0, std::ssize(tokens))));
  }

  static Wrong expect(const char* rule, std::string_view what, const Tokens& allowed, int64_t token) {
    if (std::ranges::binary_search(allowed, token)) return std::nullopt;
    return Failure{Check::oracle, rule,
                   fmt::format("{} must be {}; got {}", what, choice_text(allowed), token),
                   choice_text(allowed), fmt::format("token {}", token)};
  }

  Wrong judge_greedy(int64_t token) const {
    Tokens allowed = maxima(target_);
    features_.note_count("tied maxima", std::ssize(allowed));
    if (first_argmax_) allowed.resize(1);
    return expect("greedy", "a greedy row's token", allowed, token);
  }

  Wrong judge_acceptance(int64_t position, bool accepted) {
    const int64_t token = draft_token(position);
    const std::optional<double> given_uniform =
        uniform("accept_uniforms", request_->drafts[position].uniform);
    const Decisions decisions = allowed_decisions(target_, draft_, token, given_uniform, rules_);
    too_close_ = too_close_ || (given_uniform && decisions.may_accept && decisions.may_reject);
    const int64_t mass = target_[token] == 0 ? 0 : target_[token] < draft_[token] ? 1 : 2;
    features_.note(accepted ? "accepted with" : "rejected with", mass * 4 + kind_of(given_uniform));
    if (given_uniform && *given_uniform * draft_[token] == target_[token])
      features_.note("on the edge of acceptance");
    if (accepted ? decisions.may_accept : decisions.may_reject) return std::nullopt;
    const char* expected = accepted ? "rejected" : "accepted";
    const char* actual = accepted ? "accepted" : "rejected";
    return Failure{
        Check::oracle, "acceptance",
        fmt::format("draft {} (target probability {}, draft probability {}{}) must be {}; it was {}", token,
                    target_[token], draft_[token], uniform_text(given_uniform), expected, actual),
        expected, actual};
  }

  Wrong judge_accepted(int64_t position, int64_t token) {
    if (token != draft_token(position)) {
      return Failure{
          Check::oracle, "tokens",
          fmt::format("token {} is followed by another, but the draft was {}", token, draft_token(position)),
          "the draft, or -1 after its replacement", fmt::format("token {} and more", token)};
    }
    return request_->greedy ? judge_greedy(token) : judge_acceptance(position, true);
  }

  Wrong judge_last(int64_t position, int64_t token) {
    const int64_t draft = draft_token(position);
    const bool bonus = position == recipe_.drafts || (draft < 0 && early_stop_ == EarlyStop::bonus);
    if (draft < 0 && position < recipe_.drafts) features_.note_count("early stop", position);
    if (bonus && call_.has("bonus_tokens"))
      return expect("bonus", "the bonus", {request_->bonus_token}, token);
    if (request_->greedy) {
      if (token != draft) return judge_greedy(token);
      return Failure{Check::oracle, "greedy",
                     fmt::format("the row ends with draft {}, which it emitted", draft),
                     "a token after an accepted draft", "-1"};
    }
    if (draft >= 0) {
      if (Wrong wrong = judge_acceptance(position, false)) return wrong;
    }
    const std::optional<double> given_uniform = uniform("draw_uniforms", request_->uniform);
    const Tokens allowed = bonus ? bonuses(target_, given_uniform, rules_)
                                 : replacements(target_, draft_, given_uniform, rules_);
    too_close_ = too_close_ || (given_uniform && allowed.size() > 1);
    features_.note(bonus ? "bonus with" : "replacement with",
                   kind_of(given_uniform) * 2 + (allowed.size() > 1 ? 1 : 0));
    if (std::ranges::binary_search(allowed, token)) return std::nullopt;
    return expect(bonus ? "bonus" : "replacement",
                  fmt::format("the {}{}", bonus ? "bonus" : fmt::format("replacement of draft {}", draft),
                              given_uniform ? fmt::format(" at uniform {}", request_->uniform) : ""),
                  allowed, token);
  }

  /// Classifies a uniform for the fuzzer: absent, lowest, highest or any other.
  static int64_t kind_of(std::optional<double> given_uniform) {
    return !given_uniform ? 0 : *given_uniform <= 0x1p-24 ? 1 : *given_uniform >= 1 - 0x1p-24 ? 2 : 3;
  }

  const Speculation& recipe_;
  const Call& call_;
  Features& features_;
  VerifyRules rules_;
  bool first_argmax_;
  EarlyStop early_stop_;
  NonFinite non_finite_;
  std::vector<float> target_;
  std::vector<float> draft_;
  std::optional<Tensor> own_drafts_;
  int64_t row_ = 0;
  const Request* request_ = nullptr;
  bool too_close_ = false;
};

}  // namespace

Verdict judge_verify(const Speculation& recipe, const Contract& contract, const Call& call,
                     Features& features) {
  features.note_count("vocab", recipe.vocab);
  features.note_count("rows", recipe.height);
  features.note_count("drafts", recipe.drafts);
  features.note("vocab past a vector", static_cast<int64_t>(recipe.dtype) * 8 + recipe.vocab % 8);
  if (recipe.real_rows) features.note_count("padding rows", recipe.height - *recipe.real_rows);
  note_requests(recipe.request_ids, recipe.real_row_count(), features);
  RequestJudge judge(recipe, contract, call, features);
  for (int64_t row = 0; row < recipe.real_row_count(); ++row) {
    if (Wrong wrong = judge.judge(row)) return Verdict::fail(std::move(*wrong));
  }
  return judge.too_close() ? Verdict::too_close() : Verdict::pass();
}

}  // namespace warpsift::sampler
