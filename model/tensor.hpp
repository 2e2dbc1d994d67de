#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "model/dtype.hpp"

namespace warpsift {

using Shape = std::vector<int64_t>;

/// Where a tensor's elements lie in its storage.
struct Layout {
  DType dtype = DType::float32;
  Shape shape;
  Shape strides;       ///< In elements.
  int64_t offset = 0;  ///< Elements before the first, in storage that is aligned to 256 bytes.

  /// Row-major, with no gaps.
  static Layout dense(DType dtype, Shape shape);

  int64_t elements() const;
  /// From the start of the storage to the end of the last element.
  int64_t storage_bytes() const;
  /// Whether the storage holds bytes that belong to no element.
  bool has_gaps() const { return storage_bytes() != elements() * size_of(dtype); }
  /// The number of lines, which are the runs along the last dimension. It is the product of all other sizes.
  int64_t lines() const;
  /// The element offset of a line, counted row-major, from the first element.
  int64_t line_offset(int64_t line) const;

  bool operator==(const Layout&) const = default;
};

/// A view of a tensor in host memory. It owns nothing, and is cheap to copy.
class Tensor {
 public:
  using Index = std::initializer_list<int64_t>;

  /// `layout` and `storage` must outlive the view.
  Tensor(const Layout& layout, std::byte* storage)
      : layout_(&layout), data_(storage + layout.offset * size_of(layout.dtype)) {}

  const Layout& layout() const { return *layout_; }
  DType dtype() const { return layout_->dtype; }
  int64_t size(std::size_t dimension) const { return layout_->shape[dimension]; }

  /// The address of an element. Trailing indices that are left out are 0.
  std::byte* address(Index index = {}) const;
  /// The same, as a pointer to the element type.
  template <class T>
  T* data(Index index = {}) const {
    return reinterpret_cast<T*>(address(index));
  }

  /// An element of any dtype.
  double number(Index index = {}) const;
  /// An element of an integer dtype.
  int64_t integer(Index index = {}) const;
  /// Stores a value, rounded to the dtype.
  void set_number(Index index, double value) const;
  void set_integer(Index index, int64_t value) const;

  /// These convert `values.size()` adjacent elements of a float32, float16, bfloat16 or float8 tensor, from
  /// `first` on.
  void read(Index first, std::span<float> values) const;
  void write(Index first, std::span<const float> values) const;

 private:
  const Layout* layout_;
  std::byte* data_;
};

}  // namespace warpsift
