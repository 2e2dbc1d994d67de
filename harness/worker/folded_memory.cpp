#include "harness/worker/folded_memory.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include <algorithm>

#include "harness/run/address_limit.hpp"
#include "harness/run/launcher.hpp"
#include "harness/worker/library.hpp"
#include "model/address_space.hpp"

namespace warpsift {
namespace {

constexpr std::size_t fewest_pages = 127;
/// Enough for every case that is drawn, so that a mapping is seldom replaced.
constexpr std::size_t fewest_addresses = std::size_t{18} << 30;
/// Unmapped addresses come first, so that an offset which wrapped below 0 faults and harms nothing.
constexpr std::size_t dead_addresses = std::size_t{16} << 30;
/// Under a limit on address space, a mapping is kept between far cases only if it leaves this much.
constexpr std::size_t ample_addresses = std::size_t{8} << 30;

constexpr CUmemLocation gpu{CU_MEM_LOCATION_TYPE_DEVICE, 0};

CUmemAllocationProp pinned_on_gpu() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = gpu;
  return properties;
}

}  // namespace

struct FoldedMemory::Driver {
  Library library{"libcuda.so.1"};

#define WARPSIFT_IMPORT(name) decltype(&::name) name = library.get<decltype(::name)>(#name)
  WARPSIFT_IMPORT(cuGetErrorString);
  WARPSIFT_IMPORT(cuMemGetAllocationGranularity);
  WARPSIFT_IMPORT(cuMemCreate);
  WARPSIFT_IMPORT(cuMemRelease);
  WARPSIFT_IMPORT(cuMemAddressReserve);
  WARPSIFT_IMPORT(cuMemAddressFree);
  WARPSIFT_IMPORT(cuMemMap);
  WARPSIFT_IMPORT(cuMemUnmap);
  WARPSIFT_IMPORT(cuMemSetAccess);
#undef WARPSIFT_IMPORT

  void require(CUresult status, std::string_view step) const {
    if (status == CUDA_SUCCESS) return;
    const char* text = nullptr;
    cuGetErrorString(status, &text);
    throw CaseEnded{{Outcome::not_runnable,
                     {},
                     fmt::format("cannot {} GPU memory for a far tensor: {}", step,
                                 text != nullptr ? text : "unknown error")}};
  }

  std::size_t page_bytes() const {
    const CUmemAllocationProp properties = pinned_on_gpu();
    std::size_t bytes = 0;
    require(cuMemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), "measure");
    return bytes;
  }
};

/// Gives back whatever `map` got, even if that failed halfway.
class FoldedMemory::Mapping {
 public:
  Mapping(const Driver& driver, std::size_t period, std::size_t bytes)
      : driver_(driver), period_(period), bytes_((bytes + period - 1) / period * period) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  ~Mapping() {
    for (std::size_t at = 0; at < mapped_; at += period_) driver_.cuMemUnmap(begin() + at, period_);
    if (allocation_) driver_.cuMemRelease(*allocation_);
    if (reserved_ != 0) driver_.cuMemAddressFree(reserved_, dead_addresses + bytes_);
  }

  void map() {
    driver_.require(driver_.cuMemAddressReserve(&reserved_, dead_addresses + bytes_, 0, 0, 0), "reserve");
    const CUmemAllocationProp properties = pinned_on_gpu();
    CUmemGenericAllocationHandle allocation = 0;
    driver_.require(driver_.cuMemCreate(&allocation, period_, &properties, 0), "allocate");
    allocation_ = allocation;

    const CUmemAccessDesc access{gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    while (mapped_ < bytes_) {
      const CUdeviceptr address = begin() + mapped_;
      driver_.require(driver_.cuMemMap(address, period_, 0, allocation, 0), "map");
      mapped_ += period_;
      driver_.require(driver_.cuMemSetAccess(address, period_, &access, 1), "open");
    }
  }

  CUdeviceptr begin() const { return reserved_ + dead_addresses; }
  std::size_t period() const { return period_; }
  std::size_t bytes() const { return bytes_; }

 private:
  const Driver& driver_;
  std::size_t period_;
  std::size_t bytes_;
  CUdeviceptr reserved_ = 0;
  std::optional<CUmemGenericAllocationHandle> allocation_;
  std::size_t mapped_ = 0;
};

FoldedMemory::FoldedMemory() : driver_(std::make_unique<Driver>()) {}
FoldedMemory::~FoldedMemory() = default;

void FoldedMemory::fit(std::size_t bytes, std::span<const Piece> pieces) {
  const std::size_t page = driver_->page_bytes();
  std::size_t period = fewest_pages * page;
  while (period < bytes && collide(pieces, period)) period = 2 * period + page;
  if (mapping_ && mapping_->period() == period && mapping_->bytes() >= bytes) return;

  mapping_.reset();
  const std::size_t generous = std::max(bytes, fewest_addresses);
  scarce_ = !has_address_space_for(dead_addresses + generous + ample_addresses);
  if (scarce_) require_room_for_far(dead_addresses + bytes + period);
  auto mapping = std::make_unique<Mapping>(*driver_, period, scarce_ ? bytes : generous);
  mapping->map();
  mapping_ = std::move(mapping);
}

void FoldedMemory::release_if_scarce() {
  if (scarce_) mapping_.reset();
}

std::byte* FoldedMemory::data() const { return reinterpret_cast<std::byte*>(mapping_->begin()); }

std::size_t FoldedMemory::period() const { return mapping_->period(); }

}  // namespace warpsift
