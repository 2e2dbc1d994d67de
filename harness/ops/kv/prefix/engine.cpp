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
constexpr int patience = 8;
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
      const Intent& intent = recipe_.history[step];
      if (auto failure = intent.finish ? question_and_finish(*intent.finish) : run(intent.run))
        return fail_in(fmt::format("step {}", step), std::move(*failure));
    }

    // Each round computes a token or ends a request, so this many end them all.
    for (int64_t round = 0; round <= sizes_.max_tokens + sizes_.max_requests; ++round) {
      const std::vector<int64_t> open = finish_settled();
      if (open.empty()) return verdict_on(capacity, capacity_call);
      const bool had_stalled = stalled_;
      if (auto failure = insist_on(open)) return fail_in("after the last step", std::move(*failure));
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
    int64_t prefill = 0;    ///< Its prompt; after a preemption, with the tokens that it had generated.
    int64_t known = 0;      ///< Its prompt and the tokens that it has generated.
    bool deferred = false;  ///< It has got fewer tokens than it was last asked for, and none since.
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
    computed_ += ledger_.tally().computed;
    ++batches_;
    if (features_.wanted()) note(plan, std::ssize(requests));
    return write(plan);
  }

  /// Whether a live request needs a further step, to show that it has moved off a slot that was overwritten
  /// or that the planner still schedules.
  bool has_open_question(int64_t request) const {
    return ledger_.in_doubt(request) || (progress_[request].deferred && !stalled_ && has_room());
  }

  /// Asks for steps of these live requests until some request advances, or the planner has stalled. So it
  /// takes at most one token from each text, which has a spare one for each `finish` and one for the end.
  std::optional<Failure> insist_on(std::vector<int64_t> requests) {
    for (int idle = 0; idle < patience; ++idle) {
      std::vector<Wish> wishes;
      // A prompt that may not be left open is asked for whole.
      for (const int64_t request : requests)
        wishes.push_back({request, ends_any_time() ? std::optional<int64_t>(1) : std::nullopt});
      if (auto failure = run(wishes)) return failure;
      if (advanced_ || stalled_ || !has_room()) return std::nullopt;
      // A planner may admit nothing new while it serves others.
      for (int64_t other = 0; other < sizes_.max_requests; ++other) {
        if (progress_[other].stage == Stage::live && !contains(requests, other)) requests.push_back(other);
      }
    }
    stalled_ = true;
    return std::nullopt;
  }

  /// Whether any allocator has room, in whatever order it serves: the pool holds each live request whole and
  /// in blocks of its own, beside a dummy block.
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
    if (features_.wanted()) note_twins(request);
    planner_.add(request, texts_[request], prompt, identities_[request],
                 recipe_.requests[request].name_of_lora());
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

  /// Plays a `finish` of the history, which is the last chance to ask about that request.
  std::optional<Failure> question_and_finish(int64_t request) {
    if (may_finish(request) && has_open_question(request)) {
      if (auto failure = insist_on({request})) return failure;
    }
    if (may_finish(request)) finish(request);
    return std::nullopt;
  }

  void finish(int64_t request) {
    features_.note("finish", is_mid_prompt(request) ? 1 : 0);
    unsettled_ = unsettled_ || ledger_.in_doubt(request);
    planner_.finish(request);
    ledger_.finish(request);
    progress_[request].stage = Stage::finished;
  }

  /// Ends the requests that may end and leave no question open, and returns the live ones.
  std::vector<int64_t> finish_settled() {
    // Those that have all that they asked for go first, and make room for the others.
    for (int64_t request = 0; request < sizes_.max_requests; ++request) {
      if (may_finish(request) && !progress_[request].deferred && !ledger_.in_doubt(request)) finish(request);
    }
    std::vector<int64_t> open;
    for (int64_t request = 0; request < sizes_.max_requests; ++request) {
      if (may_finish(request) && !has_open_question(request)) finish(request);
      if (progress_[request].stage == Stage::live) open.push_back(request);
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
    // A planner that defers for ever breaks no rule, but must not count as tested.
    if (stalled_) return declined(stall_reason);
    if (computed_ == 0) return declined("the planner scheduled no token");
    return unsettled_ ? Verdict::too_close() : Verdict::pass();
  }

  static int64_t bit(bool set, int place) { return int64_t{set} << place; }

  /// Notes how a new request's identity differs from each earlier one with the same first block of tokens.
  void note_twins(int64_t request) {
    const auto first_block = [&](int64_t each) { return std::span(texts_[each]).first(sizes_.block_size); };
    if (recipe_.requests[request].prompt <= sizes_.block_size) return;
    const Identity& own = identities_[request];
    for (int64_t other = 0; other < sizes_.max_requests; ++other) {
      if (progress_[other].known <= sizes_.block_size ||
          !std::ranges::equal(first_block(request), first_block(other)))
        continue;
      const Identity& twin = identities_[other];
      const bool one_name =
          recipe_.requests[request].name_of_lora() == recipe_.requests[other].name_of_lora();
      const int64_t differences = bit(own.lora != twin.lora, 0) | bit(own.lora != twin.lora && one_name, 1) |
                                  bit(own.salt != twin.salt, 2) | bit(own.images != twin.images, 3);
      if (differences != 0) features_.note("twins", differences);
    }
  }

  void note(const Plan& plan, int64_t asked) {
    const Ledger::Tally& tally = ledger_.tally();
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
  bool unsettled_ = false;  // A request has ended without showing whether it had moved.
};

}  // namespace

Verdict play_history(const PrefixRecipe& recipe, const Contract& contract, Launcher& launcher,
                     Features& features) {
  return Engine(recipe, contract, launcher, features).play();
}

}  // namespace warpsift::kv
