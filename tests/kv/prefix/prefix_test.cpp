#include <map>
#include <numeric>
#include <set>

#include "generators/kv/prefix/recipe.hpp"
#include "generators/noise.hpp"
#include "kernels/kv/prefix/block_manager.hpp"
#include "tests/catch.hpp"
#include "tests/kv/common/support.hpp"

namespace warpsift::kv::testing {
namespace {

using kernels::kv::Batch;
using kernels::kv::BlockManager;
using kernels::kv::ChunkRequest;
using List = std::vector<int64_t>;

/// The bundled block manager behind the verbs of kv.prefix, with hooks that let a test plant a bug in each.
class FakePlanner : public Launcher {
 public:
  std::function<void(std::span<int64_t>)> alter_block = [](std::span<int64_t>) {};
  /// Mixes the arguments of `add` into the tokens, which are all that the manager hashes.
  std::function<void(const Call&, List&)> identify = [](const Call&, List&) {};
  std::function<void(std::vector<ChunkRequest>&)> alter_chunks = [](std::vector<ChunkRequest>&) {};
  std::function<void(Batch&)> alter_batch = [](Batch&) {};
  std::function<bool(int64_t)> releases = [](int64_t) { return true; };
  std::function<int64_t(int64_t)> alter_free = [](int64_t free) { return free; };
  HostWriter writer;

  std::optional<BlockManager> manager;
  int64_t block_size = 0;
  std::map<int64_t, List> texts;  // Of live requests.
  std::map<int64_t, int64_t> prompts;

  Call& new_call() override {
    call_.clear();
    return call_;
  }
  void capture() override { FAIL("a planner is never captured"); }
  void replay() override { FAIL("a planner is never captured"); }

  void launch(const char* name) override {
    const std::string_view verb = name;
    call_.mirror();
    if (verb == "reset") reset();
    if (verb == "add") add(number("request"));
    if (verb == "step") step();
    if (verb == "write") writer(call_);
    if (verb == "free_blocks") answer("free", {alter_free(manager->free_blocks())});
    if (verb == "finish") {
      if (releases(number("request"))) manager->finish(number("request"));
      texts.erase(number("request"));
    }
  }

  bool mid_prompt(int64_t request) const {
    return manager->computed(request) > 0 && manager->computed(request) < prompts.at(request);
  }

 private:
  int64_t number(const char* name) const { return call_.before(name).integer(); }
  List list(const char* name) const {
    const Tensor tensor = call_.before(name);
    return {tensor.data<int64_t>(), tensor.data<int64_t>() + tensor.size(0)};
  }
  void answer(const char* name, const List& values) const {
    if (std::ssize(values) > call_.after(name).size(0)) FAIL("no room in " << name);
    std::ranges::copy(values, call_.after(name).data<int64_t>());
  }

  void reset() {
    block_size = number("block_size");
    manager.emplace(number("blocks"), block_size, number("max_length"));
    texts.clear();
    answer("dummy_block", {manager->dummy_block()});
  }

  void add(int64_t request) {
    List& text = texts[request] = list("tokens");
    identify(call_, text);
    for (int64_t end = block_size; end <= std::ssize(text); end += block_size) {
      alter_block(std::span(text).subspan(end - block_size, block_size));
    }
    prompts[request] = number("prompt_length");
    manager->add(request, std::span(text).first(prompts[request]));
  }

  void step() {
    std::vector<ChunkRequest> chunks;
    for (const int64_t request : list("requests"))
      chunks.push_back({request, list("budgets")[chunks.size()]});
    alter_chunks(chunks);
    for (const ChunkRequest& chunk : chunks) {
      const int64_t length = manager->length(chunk.request);
      if (manager->computed(chunk.request) == length)
        manager->append(chunk.request, List{texts[chunk.request].at(length)});
    }
    Batch batch = manager->plan(chunks);
    alter_batch(batch);
    answer("scheduled", batch.requests);
    answer("starts", batch.starts);
    answer("counts", batch.counts);
    answer("token_slots", batch.slots);
    answer("block_table", batch.table);
    answer("table_width", {batch.table_width});
    answer("preempted", batch.preempted);
  }

  Call call_;
};

Verdict played(const Subject& subject, const std::any& recipe, FakePlanner& planner) {
  Features features;
  try {
    return subject.op.run(recipe, subject.contract, planner, features);
  } catch (const CaseEnded& ended) {
    return ended.verdict;
  }
}

std::set<std::string> outcomes(const Subject& subject, FakePlanner& planner, uint64_t cases) {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < cases; ++seed)
    seen.insert(rule_in(played(subject, subject.draw(seed), planner)));
  return seen;
}

/// The smallest form of the first drawn case on which a planner breaks `rule`.
PrefixRecipe smallest_failure(const Subject& subject, FakePlanner& planner, std::string_view rule) {
  const auto fails = [&](const std::any& recipe) {
    return rule_in(played(subject, recipe, planner)) == rule;
  };
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    if (fails(subject.draw(seed)))
      return std::any_cast<PrefixRecipe>(subject.shrink(subject.draw(seed), fails));
  }
  FAIL("no case breaks the rule " << rule);
  return {};
}

/// Sends every token where the block table says, or only those for which `chosen(request, page)` holds.
void unguard(Batch& batch, int64_t size, const std::function<bool(int64_t, int64_t)>& chosen) {
  int64_t token = 0;
  for (int64_t row = 0; row < std::ssize(batch.requests); ++row) {
    for (int64_t at = batch.starts[row]; at < batch.starts[row] + batch.counts[row]; ++at, ++token) {
      if (!chosen(batch.requests[row], at / size)) continue;
      batch.slots[token] = batch.table[row * batch.table_width + at / size] * size + at % size;
    }
  }
}

TEST_CASE("Correct planners pass, however they schedule") {
  FakePlanner planner;
  SECTION("as asked, with preemptions, through their own writer") {
    int64_t preemptions = 0;
    planner.alter_batch = [&](Batch& batch) { preemptions += std::ssize(batch.preempted); };
    const Subject subject("kv.prefix",
                          R"({"writer": "own", "table_padding": "in_range", "arguments": ["kv_cache"]})");
    CHECK(outcomes(subject, planner, 600) == std::set<std::string>{"passed"});
    CHECK(preemptions > 0);
  }
  SECTION("in lockstep, with one open prompt at a time that must not be finished") {
    planner.alter_chunks = [&](std::vector<ChunkRequest>& chunks) {
      std::vector<ChunkRequest> own;
      std::optional<ChunkRequest> prefill;
      for (const ChunkRequest& chunk : chunks) {
        if (planner.manager->computed(chunk.request) == 0) prefill = chunk;
      }
      for (const auto& [request, text] : planner.texts) {
        if (planner.mid_prompt(request)) prefill = ChunkRequest{request, 2};
        if (planner.manager->computed(request) >= planner.prompts[request]) own.push_back({request, 1});
      }
      if (prefill) own.push_back(*prefill);
      chunks = own;
    };
    planner.releases = [&](int64_t request) { return !planner.mid_prompt(request); };
    CHECK(outcomes({"kv.prefix", R"({"finish": "after_prompt"})"}, planner, 400) ==
          std::set<std::string>{"passed"});
    CHECK(outcomes({"kv.prefix", "{}"}, planner, 50).contains("leak"));
  }
}

TEST_CASE("A planner that serves one request at a time, or only in some steps, has not stalled") {
  FakePlanner planner;
  int64_t steps = 0;
  SECTION("one at a time") {
    planner.alter_chunks = [&](std::vector<ChunkRequest>& chunks) {
      std::erase_if(chunks,
                    [&](const ChunkRequest& chunk) { return chunk.request != planner.texts.begin()->first; });
    };
  }
  SECTION("in every fourth step") {
    planner.alter_chunks = [&](std::vector<ChunkRequest>& chunks) {
      chunks.resize(++steps % 4 == 0 ? chunks.size() : 0);
    };
  }
  const Subject subject("kv.prefix", "{}");
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const Verdict verdict = played(subject, subject.draw(seed), planner);
    CHECK(!verdict.failure);
    CHECK(verdict.reason.find("stopped scheduling") == std::string::npos);
  }
}

TEST_CASE("A planner that stops scheduling while it has room is declined in most cases") {
  FakePlanner planner;
  const auto ignore = [&](std::function<bool(int64_t request, int64_t computed)> ignores) {
    planner.alter_chunks = [&planner, ignores](std::vector<ChunkRequest>& chunks) {
      std::erase_if(chunks, [&](const ChunkRequest& chunk) {
        return ignores(chunk.request, planner.manager->computed(chunk.request));
      });
    };
  };
  SECTION("it schedules nothing") {
    ignore([](int64_t, int64_t) { return true; });
  }
  SECTION("it serves only the first request") {
    ignore([](int64_t request, int64_t) { return request > 0; });
  }
  SECTION("it serves each request once") {
    ignore([](int64_t, int64_t computed) { return computed > 0; });
  }
  SECTION("it never decodes") {
    ignore([&](int64_t request, int64_t computed) { return computed >= planner.prompts[request]; });
  }
  for (const char* const contract : {"{}", R"({"finish": "after_prompt"})"}) {
    const Subject subject("kv.prefix", contract);
    int stalled = 0;
    for (uint64_t seed = 0; seed < 200; ++seed) {
      const Verdict verdict = played(subject, subject.draw(seed), planner);
      CHECK(!verdict.failure);
      stalled +=
          verdict.outcome == Outcome::declined &&
          verdict.reason == "the planner stopped scheduling while requests waited and blocks were free";
    }
    CHECK(stalled > 120);
  }
}

TEST_CASE("Broken planners are found, and shrink to what breaks them") {
  const Subject subject("kv.prefix", R"({"writer": "own", "table_padding": "in_range"})");
  FakePlanner planner;
  const auto check = [&](std::string_view rule, std::size_t requests, std::size_t steps,
                         const Traits& wanted) {
    const PrefixRecipe recipe = smallest_failure(subject, planner, rule);
    INFO(subject.text(recipe));
    CHECK(recipe.requests.size() == requests);
    CHECK(recipe.history.size() == steps);
    CHECK(prefix_traits(recipe, subject.contract) == wanted);
  };

  SECTION("one with no guard on shared blocks") {
    planner.alter_batch = [&](Batch& batch) {
      unguard(batch, planner.block_size, [](int64_t, int64_t) { return true; });
    };
    check("matched_block_rewritten", 2, 2, {});
  }
  SECTION("one that guards only the blocks that a chunk matched") {
    std::map<int64_t, int64_t> done;
    planner.alter_chunks = [&](std::vector<ChunkRequest>& chunks) {
      for (const ChunkRequest& chunk : chunks) done[chunk.request] = planner.manager->computed(chunk.request);
    };
    planner.alter_batch = [&](Batch& batch) {
      unguard(batch, planner.block_size,
              [&](int64_t request, int64_t page) { return page * planner.block_size < done[request]; });
    };
    check("inherited_block_rewritten", 2, 3, {});
  }
  SECTION("one whose hash is a polynomial") {
    const uint64_t multiplier = GENERATE(1, 5, 31, 33, 256);
    CAPTURE(multiplier);
    planner.alter_block = [=](std::span<int64_t> block) {
      const auto horner = [=](uint64_t sum, int64_t token) { return sum * multiplier + token; };
      std::ranges::fill(
          block, static_cast<int64_t>(std::accumulate(block.rbegin(), block.rend(), uint64_t{0}, horner)));
    };
    check("read_back", 2, 2, {"varied_text"});
  }
  SECTION("one that hashes 16 bits of each token") {
    planner.alter_block = [](std::span<int64_t> block) {
      for (int64_t& token : block) token &= 0xFFFF;
    };
    check("read_back", 2, 2, {"varied_text"});
  }
  SECTION("one that preempts without saying so") {
    planner.alter_batch = [](Batch& batch) { batch.preempted.clear(); };
    CHECK(prefix_traits(smallest_failure(subject, planner, "live_block_reused"), subject.contract)
              .contains("small_pool"));
  }
  SECTION("one that leaks the blocks of an aborted prompt") {
    planner.releases = [&](int64_t request) { return !planner.mid_prompt(request); };
    check("leak", 1, 1, {});
  }
  SECTION("one that frees too much") {
    planner.alter_free = [&](int64_t free) { return free + std::ssize(std::exchange(planner.prompts, {})); };
    check("double_free", 1, 1, {});
  }
  SECTION("one that leaves -1 in its table") {
    planner.alter_batch = [&](Batch& batch) {
      std::ranges::replace(batch.table, planner.manager->dummy_block(), -1);
    };
    check("table_tail", 1, 1, {});
  }
  SECTION("one that leaves -1 in its padding rows") {
    planner.alter_batch = [](Batch& batch) {
      std::ranges::fill(std::span(batch.table).subspan(batch.requests.size() * batch.table_width), -1);
    };
    check("table_padding_row", 3, 1, {"batched"});
  }
  SECTION("one that stores its padding") {
    planner.alter_batch = [](Batch& batch) { batch.slots.push_back(0); };
    check("padding_slot", 1, 1, {});
  }
  SECTION("one whose writer forgets the values") {
    planner.writer.tamper = [](HostWriter::Row& row, const Call&) {
      row.block = row.is_value ? -1 : row.block;
    };
    check("stored", 1, 1, {});
  }
}

constexpr const char* with_identities = R"({"arguments": ["lora", "lora_name", "salt", "images"]})";

/// How a planner keys its blocks on a request's identity. The defaults are correct.
struct IdentityKey {
  const char* lora_from = "lora";
  int64_t lora_factor = 1 << 20;
  int64_t salt_factor = 1 << 26;
  int64_t image_factor = 1 << 20;
  int64_t most_images = 64;
  bool marks_images = true;  ///< Otherwise an image's id joins each block that it touches, but not its place.

  void operator()(const Call& call, List& text, int64_t block_size) const {
    const Tensor images = call.before("images");
    for (int64_t i = 0; i < std::min(images.size(0), most_images); ++i) {
      const int64_t key = (images.integer({i, 0}) * image_factor) << 12;
      const int64_t start = images.integer({i, 1});
      for (int64_t part = 0; part < images.integer({i, 2}); ++part) {
        if (marks_images) text[start + part] = -1 - key - part;
        if (!marks_images && (part == 0 || (start + part) % block_size == 0))
          text[(start + part) / block_size * block_size] += key;
      }
    }
    text[0] += call.before(lora_from).integer() * lora_factor + call.before("salt").integer() * salt_factor;
  }
};

void key_on(FakePlanner& planner, IdentityKey key) {
  planner.identify = [&planner, key](const Call& call, List& text) { key(call, text, planner.block_size); };
}

TEST_CASE("One prompt under two LoRA adapters of one name must miss the cache") {
  const Subject subject("kv.prefix", with_identities);
  const std::any recipe = subject.parse(R"({"block_size": 1,
      "requests": [{"prompt": 2, "lora": 1}, {"prompt": 2, "lora": 2, "lora_name": 1}],
      "history": [{"run": [{"request": 0}]}, {"run": [{"request": 1}]}]})");
  FakePlanner planner;
  key_on(planner, {});
  CHECK(rule_in(played(subject, recipe, planner)) == "passed");
  key_on(planner, {.lora_from = "lora_name"});
  const Verdict verdict = played(subject, recipe, planner);
  REQUIRE(verdict.failure);
  CHECK(verdict.failure->actual == "position 0 of request 0, whose LoRA adapter is 1, not 2");
}

TEST_CASE("A planner that keys on the whole identity passes, and shares what comes before an image") {
  const Subject subject("kv.prefix", with_identities);
  FakePlanner planner;
  key_on(planner, {});
  CHECK(outcomes(subject, planner, 600) == std::set<std::string>{"passed"});

  List starts;
  planner.alter_batch = [&](Batch& batch) { starts = batch.starts; };
  const std::any recipe = subject.parse(R"({"block_size": 2, "image_length": 2,
      "requests": [{"prompt": 6, "images": [{"id": 1, "at": 3}]}, {"prompt": 6, "images": [{"id": 2, "at": 3}]}],
      "history": [{"run": [{"request": 0}]}, {"run": [{"request": 1}]}]})");
  CHECK(rule_in(played(subject, recipe, planner)) == "passed");
  CHECK(starts == List{2});
}

TEST_CASE("Planners that lose a part of the identity are found, and shrink to that part") {
  const Subject subject("kv.prefix", with_identities);
  const auto needs = [&](IdentityKey key) {
    FakePlanner planner;
    key_on(planner, key);
    const PrefixRecipe recipe = smallest_failure(subject, planner, "read_back");
    INFO(subject.text(recipe));
    CHECK(recipe.requests.size() == 2);
    return prefix_traits(recipe, subject.contract);
  };
  CHECK(needs({.lora_factor = 0}) == Traits{"lora"});
  CHECK(needs({.lora_from = "lora_name"}) == Traits{"lora", "shared_lora_name"});
  CHECK(needs({.salt_factor = 0}) == Traits{"salt"});
  CHECK(needs({.salt_factor = 1 << 20}) == Traits{"lora", "salt"});
  CHECK(needs({.image_factor = 0}) == Traits{"image"});
  CHECK(needs({.most_images = 1}) == Traits{"image"});
  CHECK(needs({.marks_images = false}) == Traits{"image"});
}

TEST_CASE("Garbage in any output of a planner ends in a verdict") {
  const Subject subject("kv.prefix", R"({"writer": "own", "table_padding": "in_range"})");
  FakePlanner planner;
  SeededChoices choices(1);
  planner.alter_batch = [&](Batch& batch) {
    const int64_t junk = choices.pick<int64_t>({-1, -2, 0, 1, 2, 7, INT32_MAX, INT64_MAX, INT64_MIN});
    List& list = *choices.pick(
        {&batch.requests, &batch.starts, &batch.counts, &batch.slots, &batch.table, &batch.preempted});
    const int kind = choices.weighted({4, 1, 1, 1});
    if (kind == 0 && !list.empty()) list[choices.below(list.size())] = junk;
    if (kind == 1) list.push_back(junk);
    if (kind == 2) list.resize(list.size() / 2);
    if (kind == 3) batch.table_width = junk;
  };
  const std::set<std::string> seen = outcomes(subject, planner, 1000);
  for (const char* rule : {"malformed", "table_entry", "slot", "padding_slot", "table_tail"})
    CHECK(seen.contains(rule));
}

}  // namespace
}  // namespace warpsift::kv::testing
