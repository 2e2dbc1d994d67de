#include "generators/dispatcher/common/rules.hpp"

#include <algorithm>

#include "generators/dispatcher/common/patterns.hpp"
#include "generators/dispatcher/common/variants.hpp"
#include "generators/far.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::dispatcher {
namespace {

using Search = Shrinking<Batch>;

/// The shrinker lists at most this many numbers. A longer list is harder to read than the pattern.
constexpr int64_t most_explicit_ids = 128;
constexpr int64_t most_explicit_values = 32;

template <class T>
void erase_columns(std::vector<std::vector<T>>& rows, int64_t first, int64_t count) {
  for (std::vector<T>& row : rows) erase_run(row, first, count);
}

/// Removes rows. Each remaining row stays real or padding, and other sequence-parallel ranks that had real
/// tokens still have some.
void erase_tokens(Batch& batch, int64_t first, int64_t count) {
  const int64_t real = batch.real_row_count();
  const int64_t elsewhere = batch.real_tokens.value_or(0) - batch.sp_rank * batch.tokens - real;
  erase_run(batch.routing.ids, first, count);
  erase_run(batch.weights.values, first, count);
  erase_run(batch.rows.values, first * batch.rows_per_token(), count * batch.rows_per_token());
  batch.tokens -= count;
  if (!batch.real_tokens) return;
  batch.set_real_rows(real - std::clamp<int64_t>(real - first, 0, count));
  batch.real_tokens = std::max<int64_t>(0, *batch.real_tokens + elsewhere);
}

void erase_slots(Batch& batch, int64_t first, int64_t count) {
  erase_columns(batch.routing.ids, first, count);
  erase_columns(batch.weights.values, first, count);
  if (batch.verb == Verb::combine) {
    for (int64_t token = batch.tokens - 1; token >= 0; --token) {
      erase_run(batch.rows.values, token * batch.top_k + first, count);
    }
  }
  batch.top_k -= count;
}

void set_top_k(Batch& batch, int64_t top_k) {
  if (top_k < batch.top_k) erase_slots(batch, top_k, batch.top_k - top_k);
}

/// Changes the number of ranks and of experts on each. A listed id keeps its rank and its local number, if
/// those still exist.
void set_split(Batch& batch, int64_t ep_size, int64_t local_experts) {
  for (std::vector<int64_t>& row : batch.routing.ids) {
    for (int64_t& id : row) {
      if (id < 0) continue;
      id = std::min(id / batch.local_experts, ep_size - 1) * local_experts +
           id % batch.local_experts % local_experts;
    }
  }
  batch.ep_size = ep_size;
  batch.local_experts = local_experts;
  batch.ep_rank = std::min(batch.ep_rank, ep_size - 1);
  set_top_k(batch, batch.experts());
}

void set_sp_rank(Batch& batch, int64_t sp_rank) {
  const int64_t real = batch.real_row_count();
  batch.sp_rank = sp_rank;
  if (batch.real_tokens) batch.set_real_rows(real);
}

/// Gives each pair that repeats an expert the lowest one that its token lacks.
void make_distinct(Batch& batch) {
  batch.routing.repeats = Repeats::none;
  for (std::vector<int64_t>& row : batch.routing.ids) {
    for (auto id = row.begin(); id != row.end(); ++id) {
      if (*id == -1 || std::find(row.begin(), id, *id) == id) continue;
      int64_t unused = 0;
      while (contains(row, unused)) ++unused;
      *id = unused;
    }
  }
}

void drop_features(Search& search, const Contract& contract) {
  shrink_far(search, &Batch::far);
  search.attempt([](Batch& b) { set_sp_rank(b, 0); });
  search.attempt([](Batch& b) {
    b.local_experts = b.experts();
    b.ep_size = 1;
    b.ep_rank = 0;
  });
  search.attempt(make_distinct);
  shrink_fields(search, contract,
                {.kept = {"tokens", "hidden", "top_k", "local_experts", "ep_size", "sp_rank", "far",
                          "routing/ids", "rows/values", "weights/values"},
                 .words = {"stale"}});
  // Keeping a row's length in bytes preserves a failure that depends on that length.
  search.attempt([&](Batch& b) {
    const DType plain = plainest_dtype(contract.dtypes);
    if (b.rows.values.empty()) b.hidden = b.hidden * size_of(b.dtype) / size_of(plain);
    b.dtype = plain;
  });
}

void lower_sizes(Search& search) {
  search.lower(search.best().hidden, 1, [](Batch& b, int64_t hidden) {
    erase_columns(b.rows.values, hidden, b.hidden - hidden);
    b.hidden = hidden;
  });
  // Cutting from the end removes padding first, and cutting from the front removes real rows first.
  search.lower(search.best().tokens, 1, [](Batch& b, int64_t n) { erase_tokens(b, n, b.tokens - n); });
  search.lower(search.best().tokens, 1, [](Batch& b, int64_t n) { erase_tokens(b, 0, b.tokens - n); });
  search.lower(search.best().top_k, 1, set_top_k);
  search.lower(search.best().ep_size, 1, [](Batch& b, int64_t n) { set_split(b, n, b.local_experts); });
  search.lower(search.best().local_experts, 1, [](Batch& b, int64_t n) { set_split(b, b.ep_size, n); });
  search.lower(search.best().sp_rank, 0, set_sp_rank);
}

void explicit_ids(Search& search) {
  if (search.best().pairs() == 0 || search.best().pairs() > most_explicit_ids) return;
  search.attempt([](Batch& b) {
    const std::vector<int64_t> ids = chosen_experts(b);
    b.routing = {};
    for (auto row = ids.begin(); row != ids.end(); row += b.top_k)
      b.routing.ids.emplace_back(row, row + b.top_k);
  });
  if (search.best().routing.ids.empty()) return;

  search.drop(search.best().tokens, erase_tokens);
  search.drop(search.best().top_k, erase_slots);
  for (int64_t token = 0; token < search.best().tokens; ++token) {
    for (int64_t slot = 0; slot < search.best().top_k; ++slot) {
      const int64_t id = search.best().routing.ids[token][slot];
      // A sentinel counts as larger than every expert.
      search.lower(id < 0 ? search.best().experts() : id, 0,
                   [&](Batch& b, int64_t lower) { b.routing.ids[token][slot] = lower; });
    }
  }
}

/// Replaces the pattern of `which` with the rows that `fill` gives, and then simplifies each number.
void explicit_values(Search& search, Values Batch::*which, int64_t height, int64_t width, DType dtype,
                     void (*fill)(const Batch&, int64_t, std::span<float>)) {
  if (height == 0 || height * width > most_explicit_values) return;
  search.attempt([&](Batch& b) {
    std::vector rows(height, std::vector<float>(width));
    for (int64_t row = 0; row < height; ++row) {
      fill(b, row, rows[row]);
      for (float& value : rows[row]) value = rounded_to(dtype, value);
    }
    b.*which = {.values = rows};
  });
  if ((search.best().*which).values.empty()) return;

  for (int64_t i = 0; i < height * width; ++i) {
    for (const float plain : {1.0F, 2.0F, 0.5F}) {
      if ((search.best().*which).values[i / width][i % width] == plain) break;
      if (search.attempt([&](Batch& b) { (b.*which).values[i / width][i % width] = plain; })) break;
    }
  }
}

}  // namespace

void shrink_batch(Batch start, const Contract& contract,
                  const std::function<bool(const Batch&)>& still_fails) {
  // A failure on an empty batch may well be another bug than the same failure with rows.
  const bool empty = start.tokens == 0;
  // Lowering ids makes them equal, which must not give the case a trait that it lacked.
  bool repeats = start.has_repeats();
  Search search(std::move(start), [&](const Batch& b) {
    if (b == search.best() || (!empty && b.tokens == 0) || (!repeats && b.has_repeats()) || !still_fails(b))
      return false;
    repeats = b.has_repeats();
    return true;
  });
  drop_features(search, contract);
  lower_sizes(search);
  explicit_ids(search);

  const Batch batch = search.best();
  if (batch.verb == Verb::combine || contract.takes("hidden")) {
    explicit_values(search, &Batch::rows, batch.tokens * batch.rows_per_token(), batch.hidden, batch.dtype,
                    row_values);
  }
  if (contract.takes("weights") || contract.takes("permuted_weights")) {
    explicit_values(search, &Batch::weights, batch.tokens, batch.top_k, DType::float32, token_weights);
  }
}

}  // namespace warpsift::dispatcher
