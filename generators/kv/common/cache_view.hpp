#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "generators/kv/common/storage.hpp"

namespace warpsift::kv {

/// Names the row that one head has in one slot of a cache.
struct CacheRow {
  int64_t block;
  int64_t offset;
  int64_t head;
};

/// The rows of one half of a cache, whichever argument holds it. In a packed cache, a row lies in several
/// runs of adjacent elements. In any other it is one run.
class CacheView {
 public:
  /// `cache` has the layout `cache_layout(half)` or `joint_cache_layout()`.
  CacheView(const Storage& storage, const Tensor& cache, Half half);

  /// The elements in a run.
  int64_t run() const { return run_; }
  /// Where one element of a row lies.
  std::byte* address(CacheRow place, int64_t element) const {
    return start(place) + element / run_ * run_stride_ + element % run_ * element_bytes_;
  }

  /// A row's elements side by side. They are valid until the next `read` or `write` of this view.
  const std::byte* read(CacheRow place) const { return row_buffer_.empty() ? start(place) : gather(place); }
  /// Stores the row that `fill(std::byte*)` lays out side by side.
  template <class Fill>
  void write(CacheRow place, Fill fill) const {
    fill(row_buffer_.empty() ? start(place) : row_buffer_.data());
    if (!row_buffer_.empty()) scatter(place);
  }

 private:
  std::byte* start(CacheRow place) const {
    std::byte* const head = data_ + place.block * block_stride_ + place.head * head_stride_;
    if (pack_ == 0) return head + place.offset * slot_stride_;
    return head + place.offset / pack_ * pack_stride_ + place.offset % pack_ * slot_stride_;
  }
  const std::byte* gather(CacheRow place) const;
  void scatter(CacheRow place) const;

  // Strides are in bytes.
  std::byte* data_;
  int64_t element_bytes_;
  int64_t block_stride_;
  int64_t head_stride_ = 0;
  int64_t slot_stride_ = 0;
  int64_t run_;
  int64_t run_stride_ = 0;
  int64_t pack_ = 0;  // The slots in a pack, if values are packed along the block.
  int64_t pack_stride_ = 0;
  mutable std::vector<std::byte> row_buffer_;  // Holds one row side by side, if the row has several runs.
};

}  // namespace warpsift::kv
