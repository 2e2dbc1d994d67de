#include "harness/ops/kv/prefix/engine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/ops/kv/prefix/explain.hpp"
#include "harness/ops/kv/prefix/planner.hpp"
#include "harness/run/claims.hpp"
#include "reference/kv/prefix/ledger.hpp"

namespace warpsift::kv {
namespace {

using Texts = std::vector<std::vector<int64_t>>;

/// A planner has stalled when it advances nothing in this many steps in a row, although it has room.
constexpr int most_idle_steps = 8;
constexpr const char* stall_reason =
    "the planner stopped scheduling while requests waited and blocks were free";

Verdict declined(const char* reason) { return {.outcome = Outcome::declined, .reason = reason}; }

Texts texts_of(const PrefixRecipe& recipe) {
  Texts texts;
  for (const Request& request : recipe.requests) texts.push_back(recipe.tokens_of(request));
  return texts;
}

std::vector<Identity> identities_of(const PrefixRecipe& recipe) {
  std::vector<Identity> identities;
  for (const Request& request : recipe.requests) {
    Identity identity{request.lora, request.salt};
    for (const Image& image : recipe.images_of(request))
      identity.images.push_back({image.id, image.at, recipe.image_length});
    identities.push_back(std::move(identity));
  }
  return identities;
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
        identities_(identities_of(recipe)),
        sizes_(sizes_of(recipe, contract)),
        planner_(launcher, contract, sizes_),
        ledger_(planner_.pool(), texts_, contract.rule<TablePadding>("table_padding"), identities_),
        progress_(texts_.size()) {}

  Verdict play() {
    const int64_t capacity = planner_.free_blocks();
    const int64_t capacity_call = planner_.calls();
    for (std::size_t step = 0; step < recipe_.history.size(); ++step) {
      const HistoryStep& history_step = recipe_.history[step];
      if (auto failure = history_step.finish ? run_finish(*history_step.finish) : run(history_step.run))
        return fail_in(fmt::format("step {}", step), std::move(*failure));
    }

    // Each round computes a token or ends a request, so this many end them all.
    for (int64_t round = 0; round <= sizes_.max_tokens + sizes_.max_requests; ++round) {
      const std::vector<int64_t> open = finish_settled();
      if (open.empty()) return verdict_on(capacity, capacity_call);
      const bool had_stalled = stalled_;
      if (auto failure = step_until_progress(open))
        return fail_in("after the last step", std::move(*failure));
      if (advanced_ || stalled_ != had_stalled || (preempted_ && !stalled_)) continue;
      // Nothing moves, so one request makes room for the others.
      const auto victim =
          std::find_if(open.rbegin(), open.rend(), [&](int64_t each) { return may_finish(each); });
      if (victim == open.rend()) break;
      finish(*victim);
    }
    // The planner will neither complete a prompt nor drop it, so its capacity cannot be checked.
    return stalled_ ? declined(stall_reason) : Verdict::too_close();
  }

 private:
  enum class Stage { waiting, live, finished };

  struct Progress {
    Stage stage = Stage::waiting;
    int64_t prefill = 0;    ///< The prompt's length. A preemption adds the tokens generated so far.
    int64_t known = 0;      ///< The prompt's length plus the tokens generated so far.
    bool deferred = false;  ///< Its last chunk was cut short, and it has not advanced since.
  };

  static Verdict fail_in(std::string_view when, Failure failure) {
    failure.summary = fmt::format("{}: {}", when, failure.summary);
    return Verdict::fail(std::move(failure));
  }

  /// Runs one batch, unless every request in it has finished.
  std::optional<Failure> run(std::span<const Chunk> chunks) {
    std::vector<int64_t> requests;
    std::vector<int64_t> budgets;
    for (const Chunk& chunk : chunks) {
      if (progress_[chunk.request].stage == Stage::waiting) add(chunk.request);
      if (progress_[chunk.request].stage == Stage::finished) continue;
      const int64_t rest =
          std::max<int64_t>(1, progress_[chunk.request].known - ledger_.cached(chunk.request));
      requests.push_back(chunk.request);
      budgets.push_back(std::min(chunk.tokens.value_or(rest), rest));
    }
    if (requests.empty()) return std::nullopt;

    std::vector<int64_t> cached_before(progress_.size());
    for (int64_t request = 0; request < sizes_.max_requests; ++request)
      cached_before[request] = ledger_.cached(request);
    steps_.push_back({planner_.step(requests, budgets), planner_.calls()});
    const Plan& plan = steps_.back().plan;
    if (auto failure = ledger_.apply(plan))
      return explained(std::move(*failure), planner_.last_call(), planner_.pool(), ledger_, steps_);
    for (const int64_t request : plan.preempted) progress_[request].prefill = progress_[request].known;
    advanced_ = false;
    for (const Row& row : plan.rows) {
      int64_t& known = progress_[row.request].known;
      if (row.end() >= known) known = row.end() + 1;
      if (row.end() <= cached_before[row.request]) continue;
      progress_[row.request].deferred = false;
      advanced_ = true;
    }
    for (std::size_t i = 0; i < requests.size(); ++i)
      progress_[requests[i]].deferred = ledger_.cached(requests[i]) < cached_before[requests[i]] + budgets[i];
    preempted_ =
        std::ranges::any_of(plan.preempted, [&](int64_t request) { return cached_before[request] > 0; });
    computed_ += ledger_.token_counts().computed;
    ++batches_;
    if (features_.wanted()) note(plan, std::ssize(requests));
    return write(plan);
  }

  /// Whether a live request needs a further step, to show that it has moved off a slot that was overwritten
  /// or that the planner still schedules.
  bool needs_another_step(int64_t request) const {
    return ledger_.has_pending_overwrite(request) || (progress_[request].deferred && !stalled_ && has_room());
  }

  /// Asks for steps of these live requests until some request advances or the planner has stalled. This uses
  /// at most one token of each text, and a text has a spare token for each `finish` and one for the end.
  std::optional<Failure> step_until_progress(std::vector<int64_t> requests) {
    for (int idle = 0; idle < most_idle_steps; ++idle) {
      std::vector<Chunk> chunks;
      // If the contract forbids finishing in mid-prompt, the whole rest of the prompt is requested.
      for (const int64_t request : requests)
        chunks.push_back({request, ends_any_time() ? std::optional<int64_t>(1) : std::nullopt});
      if (auto failure = run(chunks)) return failure;
      if (advanced_ || stalled_ || !has_room()) return std::nullopt;
      // A planner may admit nothing new while it serves others.
      for (int64_t other = 0; other < sizes_.max_requests; ++other) {
        if (progress_[other].stage == Stage::live && !contains(requests, other)) requests.push_back(other);
      }
    }
    stalled_ = true;
    return std::nullopt;
  }

  /// Whether the pool can hold a dummy block and every live request in blocks of its own. If so, no planner
  /// is short of blocks, in whatever order it serves the requests.
  bool has_room() const {
    int64_t blocks = 1;
    for (const Progress& progress : progress_) {
      if (progress.stage == Stage::live)
        blocks += (progress.known + sizes_.block_size - 1) / sizes_.block_size;
    }
    return blocks <= sizes_.blocks;
  }

  bool ends_any_time() const { return contract_.rule<FinishRule>("finish") == FinishRule::any_time; }

  bool may_finish(int64_t request) const {
    return progress_[request].stage == Stage::live && (ends_any_time() || !is_mid_prompt(request));
  }

  bool is_mid_prompt(int64_t request) const {
    return ledger_.cached(request) > 0 && ledger_.cached(request) < progress_[request].prefill;
  }

  void add(int64_t request) {
    const int64_t prompt = recipe_.requests[request].prompt;
    if (features_.wanted()) note_identity_differences(request);
    planner_.add(request, texts_[request], prompt, identities_[request],
                 recipe_.requests[request].name_of_lora());
    ledger_.add(request);
    progress_[request] = {Stage::live, prompt, prompt};
  }

  /// Runs the target's writer on fresh values, and checks every bit of the cache. Since each write is
  /// checked, the ledger can stand in for the cache's contents between steps.
  std::optional<Failure> write(const Plan& plan) {
    if (plan.slots.empty() || contract_.rule<WriterRule>("writer") != WriterRule::own) return std::nullopt;
    const Storage storage{.dtype = recipe_.dtype,
                          .blocks = sizes_.blocks,
                          .block_size = sizes_.block_size,
                          .heads = recipe_.heads,
                          .head_size = recipe_.head_size,
                          .values = Values::noise,
                          .seed = static_cast<uint64_t>(batches_)};
    return planner_.write(storage, plan.slots, ledger_.token_counts().computed);
  }

  /// Runs a `finish` of the history. A request that needs another step gets it first.
  std::optional<Failure> run_finish(int64_t request) {
    if (may_finish(request) && needs_another_step(request)) {
      if (auto failure = step_until_progress({request})) return failure;
    }
    if (may_finish(request)) finish(request);
    return std::nullopt;
  }

  void finish(int64_t request) {
    features_.note("finish", is_mid_prompt(request) ? 1 : 0);
    unsettled_ = unsettled_ || ledger_.has_pending_overwrite(request);
    planner_.finish(request);
    ledger_.finish(request);
    progress_[request].stage = Stage::finished;
  }

  /// Finishes each request that may finish and needs no other step, and returns those that are still live.
  std::vector<int64_t> finish_settled() {
    // Requests that were not deferred finish first, which frees blocks for the others.
    for (int64_t request = 0; request < sizes_.max_requests; ++request) {
      if (may_finish(request) && !progress_[request].deferred && !ledger_.has_pending_overwrite(request))
        finish(request);
    }
    std::vector<int64_t> open;
    for (int64_t request = 0; request < sizes_.max_requests; ++request) {
      if (may_finish(request) && !needs_another_step(request)) finish(request);
      if (progress_[request].stage == Stage::live) open.push_back(request);
    }
    return open;
  }

  Verdict verdict_on(int64_t capacity, int64_t capacity_call) {
    if (const int64_t free = planner_.free_blocks(); free != capacity) {
      const Condition whole = Elements{"free", {0}}.are(capacity);
      Condition at_first = whole;
      at_first.calls_back = planner_.calls() - capacity_call;
      return Verdict::fail(claiming(
          rule_failure(free < capacity ? "leak" : "double_free",
                       fmt::format("every request has finished, and {} blocks are free where {} were "
                                   "at the start",
                                   free, capacity),
                       fmt::format("{} free blocks", capacity), fmt::format("{} free blocks", free)),
          planner_.last_call(), whole, {at_first}));
    }
    // A planner that defers for ever breaks no rule, but must not count as tested.
    if (stalled_) return declined(stall_reason);
    if (computed_ == 0) return declined("the planner scheduled no token");
    return unsettled_ ? Verdict::too_close() : Verdict::pass();
  }

  static int64_t bit(bool set, int place) { return int64_t{set} << place; }

  /// Notes how a new request's identity differs from each earlier one with the same first block of tokens.
  void note_identity_differences(int64_t request) {
    const auto first_block = [&](int64_t each) { return std::span(texts_[each]).first(sizes_.block_size); };
    if (recipe_.requests[request].prompt <= sizes_.block_size) return;
    const Identity& own = identities_[request];
    for (int64_t other = 0; other < sizes_.max_requests; ++other) {
      if (progress_[other].known <= sizes_.block_size ||
          !std::ranges::equal(first_block(request), first_block(other)))
        continue;
      const Identity& earlier = identities_[other];
      const bool one_name =
          recipe_.requests[request].name_of_lora() == recipe_.requests[other].name_of_lora();
      const int64_t differences = bit(own.lora != earlier.lora, 0) |
                                  bit(own.lora != earlier.lora && one_name, 1) |
                                  bit(own.salt != earlier.salt, 2) | bit(own.images != earlier.images, 3);
      if (differences != 0) features_.note("twins", differences);
    }
  }

  void note(const Plan& plan, int64_t asked) {
    const Ledger::TokenCounts& token_counts = ledger_.token_counts();
    const int64_t events =
        bit(token_counts.hits > 0, 0) | bit(token_counts.discarded > 0, 1) | bit(token_counts.evicted > 0, 2);
    features_.note("batch", events | bit(preempted_, 3) | bit(std::ssize(plan.rows) < asked, 4));
    features_.note_count("rows", std::ssize(plan.rows));
    features_.note_count("hit_blocks", token_counts.hits / sizes_.block_size);
    for (const Row& row : plan.rows) {
      const int64_t size = sizes_.block_size;
      const int64_t shape = bit(row.start % size != 0, 0) | bit(row.end() % size != 0, 1) |
                            bit(row.start / size != (row.end() - 1) / size, 2) |
                            bit(row.end() < progress_[row.request].prefill, 3);
      features_.note("chunk", shape | bit(token_counts.hits > 0, 4) | bit(token_counts.discarded > 0, 5));
    }
  }

  const PrefixRecipe& recipe_;
  const Contract& contract_;
  Features& features_;
  Texts texts_;
  std::vector<Identity> identities_;
  PlannerSizes sizes_;
  Planner planner_;
  Ledger ledger_;
  std::vector<Progress> progress_;
  std::vector<PlannedStep> steps_;
  int64_t batches_ = 0;
  int64_t computed_ = 0;
  bool advanced_ = false;   // In the last batch, some request got past what it had cached.
  bool preempted_ = false;  // In the last batch, some request lost its blocks.
  bool stalled_ = false;
  bool unsettled_ = false;  // A request has finished with a pending overwrite, so the case is undecided.
};

}  // namespace

Verdict play_history(const PrefixRecipe& recipe, const Contract& contract, Launcher& launcher,
                     Features& features) {
  return Engine(recipe, contract, launcher, features).play();
}

}  // namespace warpsift::kv
