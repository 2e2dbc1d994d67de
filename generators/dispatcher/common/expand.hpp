// Fills the input tensors of permute, combine and align from a batch.
#pragma once

#include <cstdint>
#include <vector>

#include "generators/dispatcher/common/recipe.hpp"
#include "generators/dispatcher/common/rules.hpp"
#include "model/tensor.hpp"

namespace warpsift::dispatcher {

/// The layout of `expert_output`, without what `far` adds.
Layout expert_output_layout(const Batch& batch, const Contract& contract);

/// Writes a batch's inputs, garbage included. The batch must outlive it.
class Expansion {
 public:
  explicit Expansion(const Batch& batch);

  void fill_expert_ids(const Tensor& ids) const;
  void fill_hidden(const Tensor& hidden) const;
  void fill_weights(const Tensor& weights) const;

  /// These are for combine, and describe one correct permutation of the batch.
  void fill_expert_output(const Tensor& rows) const;
  /// The same rows as [tokens, top_k, hidden], with garbage for the pairs that are not routed.
  void fill_dense_expert_output(const Tensor& rows) const;
  void fill_permuted_weights(const Tensor& weights) const;
  void fill_offsets(const Tensor& offsets) const;
  void fill_positions(const Tensor& positions, MapFormat format) const;
  /// `bounded` says that the target is told the number of used rows, so the rest may be garbage.
  void fill_sources(const Tensor& sources, MapFormat format, bool bounded) const;
  int64_t used_rows() const { return offsets_.back(); }

  /// Whether a row lies past the real rows, or has only ids of -1.
  bool is_padding(int64_t token) const;

 private:
  static constexpr int64_t no_pair = -1;

  std::vector<float> garbage_row() const;
  void permute();

  const Batch& batch_;
  std::vector<int64_t> experts_;
  std::vector<int64_t> local_experts_;  ///< By pair, for combine.
  std::vector<int64_t> offsets_;
  std::vector<int64_t> pair_in_row_;
};

}  // namespace warpsift::dispatcher
