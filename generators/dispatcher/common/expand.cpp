#include "generators/dispatcher/common/expand.hpp"

#include <algorithm>
#include <utility>

#include "generators/dispatcher/common/patterns.hpp"
#include "generators/noise.hpp"

namespace warpsift::dispatcher {

Layout expert_output_layout(const Batch& batch, const Contract& contract) {
  const Placement placement = batch.layout.input;
  if (!has_dense_input(contract)) return placement.matrix(batch.dtype, batch.capacity(), batch.hidden);
  // Strided rows also get one unused slot for each token, so that a kernel cannot flatten the first two
  // dimensions into one.
  const int64_t stride = batch.hidden + placement.row_gap;
  const int64_t slots = batch.top_k + (placement.row_gap > 0 ? 1 : 0);
  return {
      batch.dtype, {batch.tokens, batch.top_k, batch.hidden}, {slots * stride, stride, 1}, placement.offset};
}

Expansion::Expansion(const Batch& batch) : batch_(batch), experts_(chosen_experts(batch)) {
  if (batch.verb == Verb::combine) permute();
}

bool Expansion::is_padding(int64_t token) const {
  const auto row = std::span(experts_).subspan(token * batch_.top_k, batch_.top_k);
  return token >= batch_.real_row_count() || std::ranges::all_of(row, [](int64_t id) { return id == -1; });
}

std::vector<float> Expansion::garbage_row() const {
  std::vector<float> garbage(batch_.hidden, 1.0F);
  replace_with_garbage(batch_.padding.values, garbage);
  return garbage;
}

void Expansion::permute() {
  local_experts_ = local_choices(batch_);
  std::vector<std::vector<int64_t>> buckets(batch_.local_experts);
  for (int64_t pair = 0; pair < batch_.real_row_count() * batch_.top_k; ++pair) {
    if (local_experts_[pair] < 0) continue;
    std::vector<int64_t>& bucket = buckets[local_experts_[pair]];
    bucket.push_back(pair);
    if (batch_.shuffle != 0) std::swap(bucket.back(), bucket[noise64(batch_.shuffle, pair) % bucket.size()]);
  }
  for (const std::vector<int64_t>& bucket : buckets) {
    offsets_.push_back(std::ssize(pair_in_row_));
    pair_in_row_.insert(pair_in_row_.end(), bucket.begin(), bucket.end());
    while (std::ssize(pair_in_row_) % batch_.alignment != 0) pair_in_row_.push_back(no_pair);
  }
  offsets_.push_back(std::ssize(pair_in_row_));
  pair_in_row_.resize(batch_.capacity(), no_pair);
}

void Expansion::fill_expert_ids(const Tensor& ids) const {
  const int64_t real_pairs = batch_.real_row_count() * batch_.top_k;
  for (int64_t pair = 0; pair < batch_.pairs(); ++pair) {
    const int64_t id = experts_[pair];
    ids.set_integer({pair / batch_.top_k, pair % batch_.top_k},
                    pair < real_pairs ? id : garbage_index(batch_, pair, {-1, id, batch_.experts()}));
  }
}

void Expansion::fill_hidden(const Tensor& hidden) const {
  std::vector<float> values(batch_.hidden);
  for (int64_t token = 0; token < batch_.tokens; ++token) {
    row_values(batch_, token, values);
    if (is_padding(token)) replace_with_garbage(batch_.padding.values, values);
    hidden.write({token}, values);
  }
}

void Expansion::fill_weights(const Tensor& weights) const {
  std::vector<float> values(batch_.top_k);
  for (int64_t token = 0; token < batch_.tokens; ++token) {
    token_weights(batch_, token, values);
    if (is_padding(token)) replace_with_garbage(batch_.padding.values, values);
    weights.write({token}, values);
  }
}

void Expansion::fill_expert_output(const Tensor& rows) const {
  std::vector<float> values(batch_.hidden);
  const std::vector<float> garbage = garbage_row();
  for (int64_t row = 0; row < batch_.capacity(); ++row) {
    const int64_t pair = pair_in_row_[row];
    if (pair != no_pair) row_values(batch_, pair, values);
    rows.write({row}, pair != no_pair ? values : garbage);
  }
}

void Expansion::fill_dense_expert_output(const Tensor& rows) const {
  std::vector<float> values(batch_.hidden);
  const std::vector<float> garbage = garbage_row();
  for (int64_t pair = 0; pair < batch_.pairs(); ++pair) {
    const bool routed = pair < batch_.real_row_count() * batch_.top_k && local_experts_[pair] >= 0;
    if (routed) row_values(batch_, pair, values);
    rows.write({pair / batch_.top_k, pair % batch_.top_k}, routed ? values : garbage);
  }
}

void Expansion::fill_permuted_weights(const Tensor& weights) const {
  std::vector<float> by_pair(batch_.pairs());
  for (int64_t token = 0; token < batch_.tokens; ++token) {
    token_weights(batch_, token, std::span(by_pair).subspan(token * batch_.top_k, batch_.top_k));
  }
  std::vector<float> by_row(batch_.capacity(), 1.0F);
  replace_with_garbage(batch_.padding.values, by_row);
  for (int64_t row = 0; row < batch_.capacity(); ++row) {
    if (pair_in_row_[row] != no_pair) by_row[row] = by_pair[pair_in_row_[row]];
  }
  weights.write({}, by_row);
}

void Expansion::fill_offsets(const Tensor& offsets) const {
  for (int64_t i = 0; i < std::ssize(offsets_); ++i) offsets.set_integer({i}, offsets_[i]);
}

void Expansion::fill_positions(const Tensor& positions, MapFormat format) const {
  const int64_t columns = format.position_columns(batch_);
  const int64_t capacity = batch_.capacity();
  // A sort that puts other ranks' pairs last gives them the rows that follow the used ones.
  int64_t next_unused = used_rows();
  for (int64_t place = 0; place < batch_.tokens * columns; ++place) {
    int64_t position = format.filler == Filler::past_end ? next_unused : -1;
    if (next_unused + 1 < capacity) ++next_unused;
    // With no filler, only `expert_ids` can say that a pair is not routed, and its position is garbage too.
    if (place / columns >= batch_.real_row_count() || format.filler == Filler::none) {
      const int64_t masked = format.filler == Filler::none ? 0 : position;
      position = garbage_index(batch_, place, {masked, place % capacity, capacity});
    }
    positions.set_integer({place / columns, place % columns}, position);
  }
  for (int64_t row = 0; row < used_rows(); ++row) {
    const int64_t pair = pair_in_row_[row];
    if (pair == no_pair) continue;
    const bool by_slot = format.positions_by == PositionsBy::slot;
    positions.set_integer({pair / batch_.top_k, by_slot ? pair % batch_.top_k : local_experts_[pair]}, row);
  }
}

void Expansion::fill_sources(const Tensor& sources, MapFormat format, bool bounded) const {
  const int64_t unit = format.pairs_per_source(batch_);
  const int64_t bound = batch_.pairs() / unit;
  for (int64_t row = 0; row < batch_.capacity(); ++row) {
    int64_t source = format.filler == Filler::minus_one ? -1 : bound;
    // With no filler only padding leaves rows unused, and row r then stands for the padding pair r.
    if (format.filler == Filler::none) source = row / unit;
    if (pair_in_row_[row] != no_pair) {
      source = pair_in_row_[row] / unit;
    } else if (bounded && row >= used_rows()) {
      source = garbage_index(batch_, row, {source, row % std::max<int64_t>(bound, 1), bound});
    }
    sources.set_integer({row}, source);
  }
}

}  // namespace warpsift::dispatcher
