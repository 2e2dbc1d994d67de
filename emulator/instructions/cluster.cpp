// barrier.cluster and mapa.
#include "emulator/machine/cluster.hpp"

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

/// The race detector sees each phase of the barrier as a flag, at an address that no memory has.
uintptr_t flag_of(const Warp& warp, uint64_t phase) {
  const Cluster& cluster = *warp.block->cluster;
  return uintptr_t{1} << 63 | phase << 24 | cluster.first_block().serial;
}

void arrive(const Op& op, Warp& warp, Mask lanes) {
  warp.grid->races.ordering.write_flag(warp, flag_of(warp, warp.block->cluster->phases), op.order);
  warp.at_cluster_barrier |= lanes;
}

void wait(const Op& op, Warp& warp, Mask lanes) {
  Cluster& cluster = *warp.block->cluster;
  if ((warp.at_cluster_barrier & lanes) != 0) cluster.advance_barrier();
  warp.set_predicate(op.slot[0], lanes, warp.at_cluster_barrier);
  if ((warp.at_cluster_barrier & lanes) == 0)
    warp.grid->races.ordering.read_flag(warp, flag_of(warp, cluster.phases - 1), acquiring);
}

}  // namespace

void decode_cluster_barrier(Decoding& decoding) {
  decoding.take("aligned");
  const bool relaxed = decoding.take_any({"release", "relaxed", "acquire"}) == "relaxed";
  if (decoding.take("arrive")) {
    decoding.emit(arrive, {}, {}).order = relaxed ? strong : releasing;
  } else if (decoding.take("wait")) {
    decoding.emit(wait, {decoding.temporary(ptx::pred)}, {}).flow = Flow::await;
  } else {
    unsupported("its mode is unknown");
  }
}

void decode_cluster_address(Decoding& decoding) {
  decoding.take_space();
  const ptx::Type type = decoding.take_type();
  const Handler handler = for_word(type, []<class T>() {
    return vectorised([](T address, uint32_t rank) {
      constexpr T rank_bits = UINT32_MAX << SharedArray::rank_shift;
      return (address & ~rank_bits) | (rank + 1) << SharedArray::rank_shift;
    });
  });
  decoding.apply(handler, type, {type, ptx::b32});
}

}  // namespace warpsift::emulator
