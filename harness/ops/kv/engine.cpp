#include "harness/ops/kv/engine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/ops/kv/explain.hpp"
#include "harness/ops/kv/planner.hpp"
#include "harness/run/claims.hpp"
#include "reference/kv/ledger.hpp"

namespace warpsift::kv {
namespace {

using Texts = std::vector<std::vector<int64_t>>;

Texts texts_of(const PrefixRecipe& recipe) {
  Texts texts;
  for (const Request& request : recipe.requests) texts.push_back(recipe.tokens_of(request));
  return texts;
}

PlannerSizes sizes_of(const PrefixRecipe& recipe, const Contract& contract) {
  PlannerSizes sizes{recipe.block_size, recipe.pool_blocks(contract), std::ssize(recipe.requests), 0, 0};
  for (const Request& request : recipe.requests) {
    sizes.max_length = std::max(sizes.max_length, recipe.length_of(request));
    sizes.max_tokens += recipe.length_of(request);
  }
  return sizes;
}

class Engine {
 public:
  Engine(const PrefixRecipe& recipe, const Contract& contract, Launcher& launcher, Features& features)
      : recipe_(recipe),
        contract_(contract),
        features_(features),
        texts_(texts_of(recipe)),
        sizes_(sizes_of(recipe, contract)),
        planner_(launcher, contract, sizes_),
        ledger_(planner_.pool(), texts_, contract.rule<TablePadding>("table_padding")),
        progress_(texts_.size()) {}

  Verdict play() {
    const int64_t capacity = planner_.free_blocks();
    const int64_t capacity_call = planner_.calls();
    for (std::size_t step = 0; step < recipe_.history.size(); ++step) {
      const Intent& intent = recipe_.history[step];
      if (intent.finish) finish(*intent.finish);
      if (auto failure = run(intent.run)) return fail_in(fmt::format("step {}", step), std::move(*failure));
    }

    // Each round computes a token, so this many complete every prompt.
    for (int64_t round = 0; round <= sizes_.max_tokens; ++round) {
      const std::vector<Wish> open = finish_all();
      if (open.empty()) return verdict_on(capacity, capacity_call);
      if (auto failure = run(open)) return fail_in("completing the open prompts", std::move(*failure));
      if (ledger_.tally().computed == 0 && !preempted_) break;
    }
    // The planner will neither complete a prompt nor drop it, so its capacity cannot be checked.
    return Verdict::too_close();
  }

 private:
  enum class Stage { waiting, live, finished };

  struct Progress {
    Stage stage = Stage::waiting;
    int64_t prefill = 0;  ///< Its prompt; after a preemption, with the tokens that it had generated.
    int64_t known = 0;    ///< Its prompt and the tokens that it has generated.
  };

  static Verdict fail_in(std::string_view when, Failure failure) {
    failure.summary = fmt::format("{}: {}", when, failure.summary);
    return Verdict::fail(std::move(failure));
  }

  /// Runs one batch, unless every request in it has finished.
  std::optional<Failure> run(std::span<const Wish> wishes) {
    std::vector<int64_t> requests;
    std::vector<int64_t> budgets;
    for (const Wish& wish : wishes) {
      if (progress_[wish.request].stage == Stage::waiting) add(wish.request);
      if (progress_[wish.request].stage == Stage::finished) continue;
      const int64_t rest = std::max<int64_t>(1, progress_[wish.request].known - ledger_.cached(wish.request));
      requests.push_back(wish.request);
      budgets.push_back(std::min(wish.tokens.value_or(rest), rest));
    }
    if (requests.empty()) return std::nullopt;

    steps_.push_back({planner_.step(requests, budgets), planner_.calls()});
    const Plan& plan = steps_.back().plan;
    if (auto failure = ledger_.apply(plan))
      return explained(std::move(*failure), planner_.last_call(), planner_.pool(), ledger_, steps_);
    for (const int64_t request : plan.preempted) progress_[request].prefill = progress_[request].known;
    for (const Row& row : plan.rows) {
      int64_t& known = progress_[row.request].known;
      if (row.end() >= known) known = row.end() + 1;
    }
    preempted_ = !plan.preempted.empty();
    computed_ += ledger_.tally().computed;
    ++batches_;
    if (features_.wanted()) note(plan, std::ssize(requests));
    return write(plan);
  }

  void add(int64_t request) {
    const int64_t prompt = recipe_.requests[request].prompt;
    planner_.add(request, texts_[request], prompt);
    ledger_.add(request);
    progress_[request] = {Stage::live, prompt, prompt};
  }

  /// The ledger stands for the cache's contents because each write is checked to the bit, on values of its
  /// own.
  std::optional<Failure> write(const Plan& plan) {
    if (plan.slots.empty() || contract_.rule<WriterRule>("writer") != WriterRule::own) return std::nullopt;
    const Storage storage{.dtype = recipe_.dtype,
                          .blocks = sizes_.blocks,
                          .block_size = sizes_.block_size,
                          .heads = recipe_.heads,
                          .head_size = recipe_.head_size,
                          .values = Values::noise,
                          .seed = static_cast<uint64_t>(batches_)};
    return planner_.write(storage, plan.slots, ledger_.tally().computed);
  }

  /// Ends a live request, unless the contract forbids that now.
  void finish(int64_t request) {
    Progress& progress = progress_[request];
    if (progress.stage != Stage::live) return;
    const bool mid_prompt = ledger_.cached(request) > 0 && ledger_.cached(request) < progress.prefill;
    if (mid_prompt && contract_.rule<FinishRule>("finish") == FinishRule::after_prompt) return;
    features_.note("finish", mid_prompt ? 1 : 0);
    planner_.finish(request);
    ledger_.finish(request);
    progress.stage = Stage::finished;
  }

  /// Ends the requests that it may, and returns a wish to complete each of the others.
  std::vector<Wish> finish_all() {
    std::vector<Wish> open;
    for (int64_t request = 0; request < std::ssize(progress_); ++request) {
      finish(request);
      if (progress_[request].stage == Stage::live) open.push_back({request});
    }
    return open;
  }

  Verdict verdict_on(int64_t capacity, int64_t capacity_call) {
    if (const int64_t free = planner_.free_blocks(); free != capacity) {
      const Condition whole = Elements{"free", {0}}.are(capacity);
      Condition at_first = whole;
      at_first.calls_back = planner_.calls() - capacity_call;
      return Verdict::fail(
          claiming(breach(free < capacity ? "leak" : "double_free",
                          fmt::format("every request has finished, and {} blocks are free where {} were "
                                      "at the start",
                                      free, capacity),
                          fmt::format("{} free blocks", capacity), fmt::format("{} free blocks", free)),
                   planner_.last_call(), whole, {at_first}));
    }
    // A planner that defers everything breaks no rule, but must not count as tested.
    if (computed_ == 0) return {.outcome = Outcome::declined, .reason = "the planner scheduled no token"};
    return Verdict::pass();
  }

  void note(const Plan& plan, int64_t asked) {
    const Ledger::Tally& tally = ledger_.tally();
    const auto bit = [](bool set, int place) { return int64_t{set} << place; };
    const int64_t events = bit(tally.hits > 0, 0) | bit(tally.discarded > 0, 1) | bit(tally.evicted > 0, 2);
    features_.note("batch", events | bit(preempted_, 3) | bit(std::ssize(plan.rows) < asked, 4));
    features_.note_count("rows", std::ssize(plan.rows));
    features_.note_count("hit_blocks", tally.hits / sizes_.block_size);
    for (const Row& row : plan.rows) {
      const int64_t size = sizes_.block_size;
      const int64_t shape = bit(row.start % size != 0, 0) | bit(row.end() % size != 0, 1) |
                            bit(row.start / size != (row.end() - 1) / size, 2) |
                            bit(row.end() < progress_[row.request].prefill, 3);
      features_.note("chunk", shape | bit(tally.hits > 0, 4) | bit(tally.discarded > 0, 5));
    }
  }

  const PrefixRecipe& recipe_;
  const Contract& contract_;
  Features& features_;
  Texts texts_;
  PlannerSizes sizes_;
  Planner planner_;
  Ledger ledger_;
  std::vector<Progress> progress_;
  std::vector<PlannedStep> steps_;
  int64_t batches_ = 0;
  int64_t computed_ = 0;
  bool preempted_ = false;  // In the last batch.
};

}  // namespace

Verdict play_history(const PrefixRecipe& recipe, const Contract& contract, Launcher& launcher,
                     Features& features) {
  return Engine(recipe, contract, launcher, features).play();
}

}  // namespace warpsift::kv
