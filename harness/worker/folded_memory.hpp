#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "harness/run/pieces.hpp"

namespace warpsift {

/// Many gigabytes of GPU addresses that all map one small allocation, over and over.
///
/// Far tensors lie here, so that they fit any GPU, beside any number of workers. The period is odd, counted
/// in pages, so an offset that lost a multiple of 2^31 does not come back to the right bytes.
class FoldedMemory {
 public:
  FoldedMemory();
  ~FoldedMemory();

  /// Maps `bytes` addresses in which the pieces share no memory. The device must be idle. Equal arguments in
  /// a row leave the addresses as they are. If the driver refuses, the case ends as not runnable.
  void fit(std::size_t bytes, std::span<const Piece> pieces);

  /// Unmaps the addresses if a limit on address space leaves too few others for ordinary cases. The target's
  /// work on them must have ended.
  void release_if_scarce();

  std::byte* data() const;
  /// The size of the allocation: setting this many bytes sets them all.
  std::size_t period() const;

 private:
  struct Driver;
  class Mapping;

  std::unique_ptr<Driver> driver_;
  std::unique_ptr<Mapping> mapping_;
  bool scarce_ = false;
};

}  // namespace warpsift
