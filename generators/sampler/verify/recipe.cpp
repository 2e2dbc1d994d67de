#include "generators/sampler/verify/recipe.hpp"

#include <cfloat>
#include <limits>

namespace warpsift::sampler {
namespace {

void bind_uniform(Field& field, float& uniform) {
  field.optional("uniform", uniform, 0.5F);
  field.check(uniform == 0 || (uniform >= 0x1p-24F && uniform <= 1), "uniform",
              "must be 0, or from 2^-24 to 1");
}

void check_request(const Field& field, const Request& request, const Speculation& recipe) {
  field.check(std::ssize(request.drafts) == recipe.drafts, "requests[].drafts",
              "must be equally many in each");
  field.check_range("requests[].bonus_token", request.bonus_token, 0, recipe.vocab - 1);
  bool stopped = false;
  for (const Draft& draft : request.drafts) {
    field.check_range("requests[].drafts[].token", draft.token, -1, recipe.vocab - 1);
    field.check(!stopped || draft.token == -1, "requests[].drafts[].token", "must be -1 after a -1");
    stopped = draft.token == -1;
  }
}

std::optional<std::string> outside_request(const Request& request, const Speculation& recipe,
                                           const Contract& contract) {
  const auto refused = [&](float uniform, std::string_view argument) {
    return contract.passes(argument, recipe.uniforms) && allowed_uniform(uniform, contract) != uniform;
  };
  if (refused(request.uniform, "draw_uniforms")) return "a uniform is outside its range";
  for (const Draft& draft : request.drafts) {
    if (refused(draft.uniform, "accept_uniforms")) return "a uniform is outside its range";
    if (draft.token < 0 || !draft.draft) continue;
    const std::vector<float> probs = values_of(recipe.frame(), *draft.draft);
    const bool has_mass = std::ranges::any_of(probs, [](float value) { return value > 0; });
    if (has_mass && probs[draft.token] < FLT_MIN) return "a draft token has no draft probability";
  }
  return std::nullopt;
}

template <class Test>
bool any_draft(const Speculation& recipe, Test test) {
  return std::ranges::any_of(
      recipe.requests, [&](const Request& request) { return std::ranges::any_of(request.drafts, test); });
}

}  // namespace

void Draft::fields(Field& field) {
  field.required("token", token);
  bind_uniform(field, uniform);
  field.optional("target", target, even_row());
  field.optional("draft", draft);
}

void Request::fields(Field& field) {
  field.required("drafts", drafts);
  field.optional("bonus", bonus, even_row());
  bind_uniform(field, uniform);
  field.optional("bonus_token", bonus_token, 0);
  field.optional("greedy", greedy, false);
  field.optional("request_seed", request_seed);
  field.check(request_seed.value_or(0) >= 0, "request_seed", "must not be negative");
}

void Speculation::fields(Field& field) {
  bind_value_dtype(field, dtype);
  field.required("vocab", vocab);
  field.required("requests", requests);
  field.optional("drafts", drafts, requests.empty() ? 1 : std::ssize(requests.front().drafts));
  field.optional("height", height, std::ssize(requests));
  field.optional("target_placement", target_placement);
  field.optional("draft_placement", draft_placement);
  bind_index_dtype(field, "draft_tokens_dtype", draft_tokens_dtype);
  bind_index_dtype(field, "tokens_dtype", tokens_dtype);
  field.optional("uniforms", uniforms, true);
  field.optional("bonus_tokens", bonus_tokens, false);
  field.optional("own_drafts", own_drafts, false);
  field.optional("request_ids", request_ids);
  field.optional("real_rows", real_rows);
  field.optional("seed", seed, 0);
  field.optional("offset", offset, 0);
  field.optional("trials", trials, 0);
  field.optional("alone", alone, false);

  field.check_range("trials", trials, 0, most_trials);
  field.check_range("vocab", vocab, 1, most_vocab);
  field.check_range("drafts", drafts, 1, most_drafts);
  field.check_range("height", height, std::ssize(requests), requests.empty() ? 0 : most_rows);
  if (real_rows) field.check_range("real_rows", *real_rows, 0, height);
  field.check(request_ids.rows_each.empty(), "request_ids",
              "takes no rows_each, since each row is a request");
  const int64_t stride = vocab + std::max(target_placement.row_gap, draft_placement.row_gap);
  field.check(height * (drafts + 1) * stride <= most_elements, "vocab",
              "times the positions must be at most 2^28, gaps included");
  field.check(seed <= std::numeric_limits<int64_t>::max(), "seed", "must be under 2^63");
  field.check_range("offset", offset, 0, int64_t{1} << 52);
  field.check(offset % 4 == 0, "offset", "must be a multiple of 4");
  for (const Request& request : requests) check_request(field, request, *this);
  each_row(*this, [&](const Row& row) {
    check_plain_row(field, "requests[]: a distribution", row, vocab, Input::probs);
  });
}

bool Speculation::has_draft_probs() const {
  return any_draft(*this, [](const Draft& draft) { return draft.draft.has_value(); });
}

bool Speculation::has_greedy() const { return std::ranges::any_of(requests, &Request::greedy); }

bool Speculation::stops_early() const {
  return any_draft(*this, [](const Draft& draft) { return draft.token < 0; });
}

Recipe Speculation::distributions() const {
  Recipe all = frame();
  each_row(*this, [&](const Row& row) { all.rows.push_back(row); });
  all.height = std::ssize(all.rows);
  return all;
}

bool passes_uniforms(const Contract& contract, bool uniforms) {
  return contract.passes("accept_uniforms", uniforms) || contract.passes("draw_uniforms", uniforms);
}

bool draws_own_drafts(const Speculation& recipe, const Contract& contract) {
  return contract.passes("own_drafts", recipe.own_drafts);
}

float allowed_uniform(double wanted, const Contract& contract) {
  const auto range = contract.rule<UniformRange>("uniforms");
  constexpr double step = 0x1p-24;
  if (!(wanted >= step)) return range == UniformRange::below_one ? 0 : step;
  return static_cast<float>(std::min(wanted, range == UniformRange::above_zero ? 1 : 1 - step));
}

std::optional<std::string> outside_speculation_form(const Speculation& recipe, const Contract& contract) {
  const CallForm form{.dtype = recipe.dtype,
                      .index_dtypes = {recipe.draft_tokens_dtype, recipe.tokens_dtype},
                      .sizes = {{"rows", recipe.height},
                                {"vocab", recipe.vocab},
                                {"drafts", recipe.drafts},
                                {"elements", recipe.height * (recipe.drafts + 1) * recipe.vocab}},
                      .placements = {recipe.target_placement, recipe.draft_placement},
                      .arguments = {{"draft_probs", recipe.has_draft_probs()},
                                    {"greedy", recipe.has_greedy()},
                                    {"own_drafts", recipe.own_drafts}}};
  if (!pads_with_request_ids(contract) && recipe.real_rows) return "it takes no request id of -1";
  if (auto reason = outside_request_map(recipe.request_ids, contract)) return reason;
  return outside_rows(form, contract);
}

std::optional<std::string> outside_speculation(const Speculation& recipe, const Contract& contract) {
  if (auto reason = outside_speculation_form(recipe, contract)) return reason;
  if (recipe.stops_early() &&
      (contract.rule<EarlyStop>("early_stop") == EarlyStop::never || draws_own_drafts(recipe, contract))) {
    return "it takes no draft token of -1";
  }
  for (const Request& request : recipe.requests) {
    if (auto reason = outside_request(request, recipe, contract)) return reason;
  }
  return outside(recipe.distributions(), row_contract(contract, Input::probs));
}

}  // namespace warpsift::sampler
