// Walking and naming the elements of a tensor of any layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "model/tensor.hpp"

namespace warpsift {

/// Visits the elements of the first `rows` rows as runs of adjacent bytes, by rising offset in the storage.
void for_each_run(const Layout& layout, int64_t rows,
                  const std::function<void(std::size_t offset, std::size_t bytes)>& visit);

/// The index of the element that holds this byte of the storage.
Shape element_index(const Layout& layout, std::size_t offset);

/// Such as "logits[2, 7]", for the element that holds this byte of the storage.
std::string element_name(std::string_view tensor, const Layout& layout, std::size_t offset);

/// The value of the element that holds this byte of `storage`.
std::string element_text(DType dtype, const std::byte* storage, std::size_t offset);

}  // namespace warpsift
