// barrier.cluster and mapa.
#include "emulator/machine/cluster.hpp"

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

void arrive(const Op& /*op*/, Warp& warp, Mask lanes) {
  warp.block->races.publish(warp.index);
  warp.at_cluster_barrier |= lanes;
}

void wait(const Op& op, Warp& warp, Mask lanes) {
  if ((warp.at_cluster_barrier & lanes) != 0) warp.block->cluster->advance_barrier();
  warp.set_predicate(op.slot[0], lanes, warp.at_cluster_barrier);
}

}  // namespace

void decode_cluster_barrier(Decoding& decoding) {
  decoding.take("aligned");
  decoding.take_any({"release", "relaxed", "acquire"});
  if (decoding.take("arrive")) {
    decoding.emit(arrive, {}, {});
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
