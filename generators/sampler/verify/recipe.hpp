// The case format of sampler.verify, its generator and its shrinker.
#pragma once

#include "generators/sampler/common/rows.hpp"
#include "generators/shrinking.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

/// What a draft token of -1 leads to.
BOOST_DEFINE_ENUM_CLASS(EarlyStop, never, bonus, rejection);

/// Which ends of 0..1 a uniform can take.
BOOST_DEFINE_ENUM_CLASS(UniformRange, below_one, above_zero, open);

inline constexpr int64_t most_drafts = 1024;

/// Equal probabilities.
inline Row even_row() { return {.fill = {.value = 1}, .total = 1.0F}; }
/// All the mass on one token.
inline Row one_hot_row(int64_t token) { return {.patches = {Patch::literal(token, 1)}}; }

/// A proposed token, and the two distributions at its position.
struct Draft {
  int64_t token = 0;
  float uniform = 0.5;
  Row target = even_row();
  /// The draft model's distribution. Without one, the token had probability 1.
  std::optional<Row> draft;

  /// The distribution that the token was drawn from. It has no mass if the token is -1 and there is no
  /// `draft`.
  Row proposal() const { return draft ? *draft : token < 0 ? Row{} : one_hot_row(token); }

  void fields(Field& field);
  bool operator==(const Draft&) const = default;
};

struct Request {
  std::vector<Draft> drafts;
  Row bonus = even_row();  ///< The target's distribution after the last draft.
  float uniform = 0.5;     ///< The uniform with which the last token is drawn.
  int64_t bonus_token = 0;
  bool greedy = false;
  std::optional<int64_t> request_seed;  ///< In place of the entry of `seeds` that derives from the seed.

  void fields(Field& field);
  bool operator==(const Request&) const = default;
};

struct Speculation {
  DType dtype = DType::float32;
  int64_t vocab = 1;
  std::vector<Request> requests;
  int64_t drafts = 1;  ///< The number of drafts in every request.
  int64_t height = 0;  ///< The height of the batch, which repeats `requests`.
  Placement target_placement;
  Placement draft_placement;
  DType draft_tokens_dtype = DType::int32;
  DType tokens_dtype = DType::int32;
  /// This and the next say whether to pass those arguments if the contract makes them omissible.
  bool uniforms = true;
  bool bonus_tokens = false;
  bool own_drafts = false;  ///< Whether the target draws the drafts, where that is omissible.
  RequestMap request_ids;
  std::optional<int64_t> real_rows;  ///< Later rows have the request id -1.
  uint64_t seed = 0;
  int64_t offset = 0;
  int64_t trials = 0;  ///< Further rows, for the `repeat` and `distribution` checks.
  bool alone = false;  ///< Asks for the `batch` check.

  const Request& request_at(int64_t row) const { return requests[row % std::ssize(requests)]; }
  int64_t real_row_count() const { return real_rows.value_or(height); }
  bool has_draft_probs() const;
  bool has_greedy() const;
  bool stops_early() const;
  /// An empty recipe of sampler.filter with this dtype and vocabulary, for expanding single distributions.
  Recipe frame() const { return {.input = Input::probs, .dtype = dtype, .vocab = vocab}; }
  /// The same recipe with every distribution as a row, in the order of `each_row`.
  Recipe distributions() const;

  /// Calls `visit` on every distribution that the recipe spells out.
  template <class Self, class Visit>
  static void each_row(Self& recipe, Visit visit) {
    for (auto& request : recipe.requests) {
      for (auto& draft : request.drafts) {
        visit(draft.target);
        if (draft.draft) visit(*draft.draft);
      }
      visit(request.bonus);
    }
  }

  void fields(Field& field);
  bool operator==(const Speculation&) const = default;
};

/// Whether a call gets either tensor of uniforms, given the value of its recipe's `uniforms`.
bool passes_uniforms(const Contract& contract, bool uniforms);

/// Whether the target draws the drafts itself. The recipe's tokens then matter only for drafts that have no
/// distribution of their own.
bool draws_own_drafts(const Speculation& recipe, const Contract& contract);

/// The uniform nearest to `wanted` that the contract allows.
float allowed_uniform(double wanted, const Contract& contract);

/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> outside_speculation(const Speculation& recipe, const Contract& contract);
/// The same, but it skips the checks that need the requests.
std::optional<std::string> outside_speculation_form(const Speculation& recipe, const Contract& contract);

/// Draws a recipe inside the scope's contract.
Speculation draw_speculation(Choices& choices, const Scope& scope);

/// Draws a close look: one short chain with about `draws` trials, enough to detect a small bias. Gives
/// nothing unless the target draws its own uniforms independently.
std::optional<Speculation> draw_close_look_at_drafts(Choices& choices, const Contract& contract,
                                                     int64_t draws);

/// Runs every pass once: the batch, the layout, the drafts, the vocabulary, then the values.
void shrink_speculation(Shrinking<Speculation>& shrinking, const Contract& contract);

}  // namespace warpsift::sampler
