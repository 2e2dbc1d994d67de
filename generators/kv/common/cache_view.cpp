#include "generators/kv/common/cache_view.hpp"

#include <cstring>

namespace warpsift::kv {

CacheView::CacheView(const Storage& storage, const Tensor& cache, Half half)
    : data_(cache.address()),
      element_bytes_(size_of(cache.dtype())),
      block_stride_(cache.layout().strides[0] * element_bytes_),
      run_(storage.width(half)) {
  const auto stride = [&](std::size_t dimension) {
    return cache.layout().strides[dimension] * element_bytes_;
  };
  if (!storage.is_packed()) {
    const bool joint = cache.layout().shape.size() == 5;
    if (joint && half == Half::value) data_ += stride(1);
    // The rotary part ends a row, whether or not the latent shares it.
    if (storage.is_mla() && half == Half::value)
      data_ += (cache.size(2) - storage.rope_size) * element_bytes_;
    slot_stride_ = stride(joint ? 2 : 1);
    head_stride_ = stride(joint ? 3 : 2);
    return;
  }

  row_buffer_.resize(storage.head_size * element_bytes_);
  head_stride_ = stride(1);
  run_ = half == Half::key ? storage.pack_size() : 1;
  if (half == Half::value && storage.packing == Packing::both) {
    pack_ = storage.pack_size();
    pack_stride_ = stride(2);
    run_stride_ = stride(3);
    slot_stride_ = stride(4);
  } else {
    run_stride_ = stride(2);
    slot_stride_ = stride(3);
  }
}

const std::byte* CacheView::gather(CacheRow place) const {
  const int64_t bytes = run_ * element_bytes_;
  const std::byte* const first = start(place);
  for (int64_t i = 0; i * bytes < std::ssize(row_buffer_); ++i)
    std::memcpy(row_buffer_.data() + i * bytes, first + i * run_stride_, bytes);
  return row_buffer_.data();
}

void CacheView::scatter(CacheRow place) const {
  const int64_t bytes = run_ * element_bytes_;
  std::byte* const first = start(place);
  for (int64_t i = 0; i * bytes < std::ssize(row_buffer_); ++i)
    std::memcpy(first + i * run_stride_, row_buffer_.data() + i * bytes, bytes);
}

}  // namespace warpsift::kv
