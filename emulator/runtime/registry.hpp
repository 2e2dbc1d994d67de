#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "emulator/decoder/module.hpp"
#include "emulator/runtime/device.hpp"
#include "emulator/runtime/fatbin.hpp"

namespace warpsift::emulator {

/// The device code of one translation unit.
struct Unit {
  const void* wrapper = nullptr;  ///< Null if it was loaded as text.
  std::string text;
  std::unique_ptr<Module> module;
  std::vector<const void*> entities;  ///< The unit of nvcc's link step has none, and no PTX.
};

/// A kernel or variable that host code knows by the address of a stand-in.
struct Entity {
  Unit* unit = nullptr;
  std::string name;
  std::optional<int> max_dynamic_shared_bytes;  ///< From cudaFuncSetAttribute.
  bool large_clusters = false;                  ///< The same.
  bool stores_copies = false;                   ///< From warpsift_emulator_expect_copies.
  const ptx::Function* function = nullptr;
};

/// A kernel that is ready to launch.
struct Kernel {
  Entity& entity;
  std::shared_ptr<const Program> program;
  Gpu gpu;

  uint32_t architecture() const { return entity.unit->module->syntax().architecture; }
  int max_threads() const;
  int max_cluster_blocks() const;
  int max_dynamic_shared_bytes() const;
};

/// What the start-up code of plugins has registered. PTX is read when it is first needed.
class Registry {
 public:
  explicit Registry(Memory& memory) : memory_(memory) {}

  Unit& add_unit(const void* wrapper);
  void remove_unit(const Unit& unit);
  void add_entity(Unit& unit, const void* host_address, const char* name);

  /// Decodes the kernel if that has not happened yet.
  Kernel kernel(const void* host_address);

  /// The device memory of a __device__ or __constant__ variable.
  Region variable(const void* host_address);

  /// Reads the unit's PTX if that has not happened yet. Throws an `unsupported` Fault with the remedy.
  Module& module_of(Unit& unit);

  /// The first call chooses it from the device code in the process, and it never changes afterwards.
  Architecture architecture();
  void present(uint32_t gpu) { architecture_ = {gpu, gpu}; }
  Gpu gpu() { return Gpu::of(architecture().gpu); }

  std::list<Unit>& units() { return units_; }
  /// The units whose PTX has been read. torch registers thousands of units that are never read.
  const std::vector<Module*>& modules() const { return modules_; }

 private:
  Memory& memory_;
  std::optional<Architecture> architecture_;
  std::list<Unit> units_;
  std::vector<Module*> modules_;
  std::unordered_map<const void*, Entity> entities_;
};

/// The message for PTX that the reader rejects.
std::string unreadable_ptx(std::string_view syntax_error);

}  // namespace warpsift::emulator
