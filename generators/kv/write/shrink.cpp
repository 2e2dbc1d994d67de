// Shrinks cases of kv.write.
#include <algorithm>

#include "generators/far.hpp"
#include "generators/kv/common/numbers.hpp"
#include "generators/kv/write/recipe.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::kv {
namespace {

using Search = Shrinking<WriteRecipe>;

/// Makes the other fields valid again after the batch or the blocks have become smaller.
void restore_invariants(WriteRecipe& recipe) {
  const int64_t tokens = recipe.tokens();
  if (recipe.real_rows && *recipe.real_rows >= tokens) recipe.real_rows.reset();
  std::erase_if(recipe.holes, [&](int64_t hole) { return hole >= tokens; });
  recipe.storage.fit_packs();
  recipe.storage.blocks = std::max(recipe.storage.blocks, recipe.blocks_needed());
  if (recipe.reserved)
    recipe.reserved = std::min(*recipe.reserved, recipe.storage.blocks * recipe.storage.block_size - 1);
  Quantisation& quantisation = recipe.storage.quantisation;
  for (std::vector<float>* scales : {&quantisation.scales, &quantisation.value_scales})
    scales->resize(std::min(std::ssize(*scales), recipe.storage.heads));
}

/// Lowers the number that `part` picks out of a recipe.
template <class Part>
void lower(Search& search, int64_t floor, Part part) {
  WriteRecipe best = search.best();
  search.lower(part(best), floor, [&](WriteRecipe& recipe, int64_t value) {
    part(recipe) = value;
    restore_invariants(recipe);
  });
}

/// Tries the dtypes that the contract lists before the present one.
template <class Set>
void prefer_earlier(Search& search, const std::vector<DType>& dtypes, DType present, Set set) {
  for (const DType dtype : dtypes) {
    if (dtype == present || search.attempt([&](WriteRecipe& recipe) { set(recipe, dtype); })) return;
  }
}

void simplify_kinds(Search& search, const Contract& contract) {
  search.attempt([](WriteRecipe& recipe) {
    recipe.padding = Padding::none;
    recipe.real_rows.reset();
    recipe.holes.clear();
  });
  if (search.best().storage.pack) {
    search.attempt([](WriteRecipe& recipe) {
      recipe.storage.pack.reset();
      restore_invariants(recipe);
    });
  }
  FieldHints hints{.kept = {"dtype",       "index_dtype", "position_dtype", "page_dtype", "indptr_dtype",
                            "cache_dtype", "scales",      "value_scales",   "numbers",    "blocks",
                            "block_size",  "heads",       "head_size",      "rope_size",  "pack",
                            "cache",       "key",         "value",          "far",        "requests"},
                   .words = {"descending", "stale", "noise"}};
  // A row of NaN keeps a NaN however short it gets, while a row of random bits may lose it.
  if (search.best().padding == Padding::reserved_slot) hints.words.emplace_back("nan");
  shrink_fields(search, contract, hints);

  prefer_earlier(search, contract.dtypes, search.best().storage.dtype, [&](WriteRecipe& recipe, DType dtype) {
    Storage& storage = recipe.storage;
    storage.dtype = dtype;
    const std::vector<std::optional<DType>> caches = cache_dtypes(contract, dtype);
    if (!contains(caches, storage.quantisation.cache_dtype)) storage.set_cache_dtype(caches.front());
    storage.fit_packs();
  });
  prefer_earlier(search, contract.index_dtypes, search.best().index_dtype,
                 [](WriteRecipe& recipe, DType dtype) {
                   for (const auto which : each_index_dtype) recipe.*which = dtype;
                 });
  for (const auto which : each_index_dtype) {
    prefer_earlier(search, contract.index_dtypes, search.best().*which,
                   [=](WriteRecipe& recipe, DType dtype) { recipe.*which = dtype; });
  }
}

void shrink_spacing(Search& search) {
  search.attempt(
      [](WriteRecipe& recipe) { recipe.storage.cache = recipe.storage.key = recipe.storage.value = {}; });
  for (const auto tensor : {&Storage::cache, &Storage::key, &Storage::value}) {
    for (const auto gap : {&Spacing::offset, &Spacing::gap, &Spacing::head_gap}) {
      const auto set = [&](int64_t elements) {
        return search.attempt([&](WriteRecipe& recipe) { recipe.storage.*tensor.*gap = elements; });
      };
      // One whole vector is plainer than one element, which also breaks alignment.
      const Storage& storage = search.best().storage;
      const int64_t vector = 16 / size_of(tensor == &Storage::cache ? storage.cache_dtype() : storage.dtype);
      const int64_t present = storage.*tensor.*gap;
      if (present == 0 || set(0) || present == vector || set(vector)) continue;
      lower(search, 1, [&](WriteRecipe& recipe) -> int64_t& { return recipe.storage.*tensor.*gap; });
    }
  }
}

void shrink_batch(Search& search) {
  search.attempt([](WriteRecipe& recipe) { recipe.requests = {{.tokens = recipe.tokens()}}; });
  search.drop(std::ssize(search.best().requests), [](WriteRecipe& recipe, int64_t first, int64_t count) {
    erase_run(recipe.requests, first, count);
    restore_invariants(recipe);
  });
  // Padding at the end is plainer than a hole.
  if (!search.best().holes.empty()) {
    search.attempt([](WriteRecipe& recipe) {
      recipe.real_rows = std::ranges::min(recipe.holes);
      recipe.holes.clear();
    });
  }
  for (std::size_t i = 0; i < search.best().requests.size(); ++i) {
    // A failure on an empty batch may be another bug, so each request keeps at least one token.
    lower(search, 1, [&](WriteRecipe& recipe) -> int64_t& { return recipe.requests[i].tokens; });
    lower(search, 0, [&](WriteRecipe& recipe) -> int64_t& { return recipe.requests[i].cached; });
  }
}

}  // namespace

void shrink_write(Search& search, const Contract& contract) {
  shrink_far(search, &WriteRecipe::far);
  simplify_kinds(search, contract);
  shrink_batch(search);
  shrink_quantisation(search, contract);
  shrink_spacing(search);
  for (const auto size : {&Storage::heads, &Storage::head_size, &Storage::rope_size, &Storage::block_size}) {
    lower(search, 1, [&](WriteRecipe& recipe) -> int64_t& { return recipe.storage.*size; });
  }
  lower(search, std::max<int64_t>(1, search.best().blocks_needed()),
        [](WriteRecipe& recipe) -> int64_t& { return recipe.storage.blocks; });
}

}  // namespace warpsift::kv
