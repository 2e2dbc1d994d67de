#pragma once

#include <any>
#include <concepts>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "harness/run/coverage_goal.hpp"
#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"
#include "model/case.hpp"
#include "model/op_spec.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// What every op defines, as static members of one struct in its file under harness/ops/.
template <class D, class R = typename D::Recipe>
concept OpDefinition = requires(R& recipe, Field& field, Choices& choices, const Scope& scope,
                                const Contract& contract, Shrinking<R>& shrinking) {
  { D::spec() } -> std::same_as<OpSpec>;
  /// Binds the recipe's JSON, with every check that makes it safe to expand.
  recipe.fields(field);
  /// Draws a recipe inside the scope's contract.
  { D::draw(choices, scope) } -> std::same_as<R>;
  /// Why a valid recipe is outside the contract, if it is.
  { D::outside(recipe, contract) } -> std::same_as<std::optional<std::string>>;
  /// Runs each of the op's shrink passes once.
  D::shrink(shrinking, contract);
  /// The traits of a minimised case are part of the finding's id, so name only what a maintainer would call a
  /// different bug.
  { D::traits(recipe, contract) } -> std::same_as<Traits>;
  /// The situations that a report lists if no case reached them.
  { D::coverage_goals(contract) } -> std::same_as<CoverageGoals>;
};

/// An op that is one launch. The harness runs its steps, and the `memory`, `padding` and `graph` checks.
/// It also has a `judge` or a `judge_by_reference`, which compares what the call left with what is allowed.
template <class D, class R = typename D::Recipe>
concept KernelDefinition = OpDefinition<D> &&
    requires(const R& recipe, const Contract& contract, Call& call, const Step& step) {
  /// Declares and fills the arguments.
  D::expand(recipe, contract, call);
  /// Returns the recipe with the step's count of real rows and its data. Layouts, the set of arguments and
  /// host scalars must not change.
  { D::at_step(recipe, step, contract) } -> std::same_as<R>;
};

/// An op that makes a series of dependent calls to its target, and judges each as it goes.
template <class D, class R = typename D::Recipe>
concept StatefulDefinition = OpDefinition<D> &&
    requires(const R& recipe, const Contract& contract, Launcher& launcher, Features& features) {
  { D::run(recipe, contract, launcher, features) } -> std::same_as<Verdict>;
};

/// A close look is a case that runs the `distribution` check with very many draws. With this many, it detects
/// 1 % of misplaced probability mass.
inline constexpr int64_t closest_look = 1 << 17;

/// An op definition with its recipe type erased.
struct Op {
  using Recipe = std::any;

  OpSpec spec;
  void (*bind)(Field&, Recipe&);
  Recipe (*draw)(Choices&, const Scope&);
  std::optional<std::string> (*outside)(const Recipe&, const Contract&);
  /// The part of `outside` that is cheap enough to run on every drawn recipe. It covers all size limits.
  std::optional<std::string> (*outside_form)(const Recipe&, const Contract&);
  void (*shrink)(const Recipe&, const Contract&, const std::function<bool(const Recipe&)>& still_fails);
  Traits (*traits)(const Recipe&, const Contract&);
  CoverageGoals (*coverage_goals)(const Contract&);

  /// Optional: keeps a saved recipe's data and draws the rest anew, so that imported tensors seed the fuzzer.
  Recipe (*vary)(const Recipe&, Choices&, const Scope&) = nullptr;
  /// Optional: builds a recipe from a tensor that was dumped in a real run. Throws an InputError if the
  /// tensor does not suit the op.
  Recipe (*import_tensor)(const Tensor&) = nullptr;
  /// Optional: draws a close look, which is a cheap recipe whose `distribution` check makes about this many
  /// draws. Gives nothing if the contract allows no such check.
  std::optional<Recipe> (*close_look)(Choices&, const Contract&, int64_t draws) = nullptr;

  // Null for a stateful op.
  void (*expand)(const Recipe&, const Contract&, Call&) = nullptr;
  Verdict (*judge)(const Recipe&, const Contract&, const Call&, Features&) = nullptr;
  /// The height of the batch, if a step may change its count of real rows under this contract.
  std::optional<int64_t> (*padded_height)(const Recipe&, const Contract&) =
      [](const Recipe&, const Contract&) { return std::optional<int64_t>(); };
  Recipe (*at_step)(const Recipe&, const Step&, const Contract&) = nullptr;
  /// The recipe with harmless values in its padding, if it has garbage there.
  std::optional<Recipe> (*with_quiet_padding)(const Recipe&) = [](const Recipe&) {
    return std::optional<Recipe>();
  };
  /// Optional: checks that need launches of their own, run once a plain launch of the recipe has passed.
  Verdict (*follow_up)(const Recipe&, const Contract&, Launcher&, Features&) = nullptr;

  // An op that a schema defines has these, and no `judge`.
  /// Runs the reference. That comes before the launch, so that a mistake in it is never blamed on the kernel.
  void (*prepare)(const Recipe&, schema::ReferenceRunner&) = nullptr;
  Verdict (*judge_by_reference)(const Recipe&, const Contract&, schema::ReferenceRunner&, Call&,
                                Features&) = nullptr;
  /// Gives variations of a recipe that avoid features in the contract's `may_refuse`, each with the names of
  /// the features that it avoids.
  std::vector<std::pair<Recipe, std::vector<std::string>>> (*without_refusable)(const Recipe&,
                                                                                const Contract&) = nullptr;

  // Null for a kernel.
  Verdict (*run)(const Recipe&, const Contract&, Launcher&, Features&) = nullptr;
};

/// The ops that come with warpsift. A file registers one by being there: harness/ops/FAMILY/OP/op.cpp defines
/// `Op ops::FAMILY_OP()`, and reference/FAMILY/OP/schema.cpp defines `define::Op schemas::FAMILY_OP()`.
std::span<const Op> all_ops();

/// The built-in op of that name, or null.
std::shared_ptr<const Op> find_op(std::string_view name);

/// Erases a definition's recipe type.
template <class D>
requires KernelDefinition<D> || StatefulDefinition<D> Op make_op() {
  using R = typename D::Recipe;
  using Any = const std::any&;
  static constexpr auto typed = [](Any recipe) -> const R& { return std::any_cast<const R&>(recipe); };

  Op op{D::spec()};
  op.bind = [](Field& field, std::any& recipe) {
    field.bind(field.reading() ? recipe.emplace<R>() : std::any_cast<R&>(recipe));
  };
  op.draw = [](Choices& choices, const Scope& scope) -> std::any { return D::draw(choices, scope); };
  op.outside = [](Any recipe, const Contract& contract) { return D::outside(typed(recipe), contract); };
  op.outside_form = op.outside;
  if constexpr (requires { &D::outside_form; }) {
    op.outside_form = [](Any recipe, const Contract& contract) {
      return D::outside_form(typed(recipe), contract);
    };
  }
  op.shrink = [](Any recipe, const Contract& contract, const std::function<bool(Any)>& still_fails) {
    Shrinking<R> shrinking(typed(recipe), [&](const R& candidate) { return still_fails(candidate); });
    D::shrink(shrinking, contract);
  };
  op.traits = [](Any recipe, const Contract& contract) { return D::traits(typed(recipe), contract); };
  op.coverage_goals = D::coverage_goals;
  if constexpr (requires { &D::vary; }) {
    op.vary = [](Any recipe, Choices& choices, const Scope& scope) -> std::any {
      return D::vary(typed(recipe), choices, scope);
    };
  }
  if constexpr (requires { &D::import_tensor; }) {
    op.import_tensor = [](const Tensor& tensor) -> std::any { return D::import_tensor(tensor); };
  }
  if constexpr (requires { &D::close_look; }) {
    op.close_look = [](Choices& choices, const Contract& contract, int64_t draws) -> std::optional<std::any> {
      if (auto recipe = D::close_look(choices, contract, draws)) return std::any(std::move(*recipe));
      return std::nullopt;
    };
  }

  if constexpr (KernelDefinition<D>) {
    op.expand = [](Any recipe, const Contract& contract, Call& call) {
      D::expand(typed(recipe), contract, call);
    };
    if constexpr (requires { &D::judge; }) {
      op.judge = [](Any recipe, const Contract& contract, const Call& call, Features& features) {
        return D::judge(typed(recipe), contract, call, features);
      };
    } else {
      op.prepare = [](Any recipe, schema::ReferenceRunner& reference) {
        D::prepare(typed(recipe), reference);
      };
      op.judge_by_reference = [](Any recipe, const Contract& contract, schema::ReferenceRunner& reference,
                                 Call& call, Features& features) {
        return D::judge_by_reference(typed(recipe), contract, reference, call, features);
      };
      op.without_refusable = [](Any recipe, const Contract& contract) {
        const auto variations = D::without_refusable(typed(recipe), contract);
        return std::vector<std::pair<std::any, std::vector<std::string>>>(variations.begin(),
                                                                          variations.end());
      };
    }
    if constexpr (requires { &D::padded_height; }) {
      op.padded_height = [](Any recipe, const Contract& contract) {
        return D::padded_height(typed(recipe), contract);
      };
    }
    op.at_step = [](Any recipe, const Step& step, const Contract& contract) -> std::any {
      return D::at_step(typed(recipe), step, contract);
    };
    if constexpr (requires { &D::with_quiet_padding; }) {
      op.with_quiet_padding = [](Any recipe) -> std::optional<std::any> {
        if (auto quiet = D::with_quiet_padding(typed(recipe))) return std::any(std::move(*quiet));
        return std::nullopt;
      };
    }
    if constexpr (requires { &D::follow_up; }) {
      op.follow_up = [](Any recipe, const Contract& contract, Launcher& launcher, Features& features) {
        return D::follow_up(typed(recipe), contract, launcher, features);
      };
    }
  } else {
    op.run = [](Any recipe, const Contract& contract, Launcher& launcher, Features& features) {
      return D::run(typed(recipe), contract, launcher, features);
    };
  }
  return op;
}

}  // namespace warpsift
