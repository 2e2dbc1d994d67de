#include "emulator/runtime/registry.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "emulator/machine/fault.hpp"
#include "emulator/ptx/reader.hpp"
#include "emulator/runtime/error.hpp"

namespace warpsift::emulator {

int Kernel::max_threads() const {
  const uint64_t bound = entity.function->max_threads;
  return bound == 0 || bound > every_gpu::threads_per_block ? every_gpu::threads_per_block
                                                            : static_cast<int>(bound);
}

int Kernel::max_cluster_blocks() const { return gpu.cluster_blocks(entity.large_clusters); }

int Kernel::max_dynamic_shared_bytes() const {
  return entity.max_dynamic_shared_bytes.value_or(every_gpu::shared_per_block -
                                                  static_cast<int>(program->static_shared_bytes));
}

Unit& Registry::add_unit(const void* wrapper) { return units_.emplace_back(Unit{wrapper}); }

void Registry::remove_unit(const Unit& unit) {
  for (const void* entity : unit.entities) entities_.erase(entity);
  std::erase(modules_, unit.module.get());
  units_.remove_if([&](const Unit& other) { return &other == &unit; });
}

void Registry::add_entity(Unit& unit, const void* host_address, const char* name) {
  if (entities_.try_emplace(host_address, Entity{&unit, name}).second) unit.entities.push_back(host_address);
}

Kernel Registry::kernel(const void* host_address) {
  const auto found = entities_.find(host_address);
  require(found != entities_.end(), cudaErrorInvalidDeviceFunction);
  Entity& entity = found->second;
  Module& module = module_of(*entity.unit);
  if (entity.function == nullptr) {
    const auto function = module.syntax().functions.find(entity.name);
    require(function != module.syntax().functions.end(), cudaErrorInvalidDeviceFunction);
    entity.function = &function->second;
  }
  return {entity, module.program(*entity.function), gpu()};
}

Region Registry::variable(const void* host_address) {
  const auto found = entities_.find(host_address);
  require(found != entities_.end(), cudaErrorInvalidSymbol);
  Module& module = module_of(*found->second.unit);
  const auto variable = module.syntax().variables.find(found->second.name);
  require(variable != module.syntax().variables.end(), cudaErrorInvalidSymbol);
  return {module.address_of(variable->second), variable->second.bytes, Region::variable};
}

Architecture Registry::architecture() {
  // The files are read because a plugin's static initialisers may ask before its kernels are registered.
  if (!architecture_) architecture_ = architecture_of_loaded_code();
  return *architecture_;
}

Module& Registry::module_of(Unit& unit) {
  try {
    if (unit.module) return *unit.module;
    const uint32_t presented = architecture().gpu;
    auto module = std::make_unique<Module>(
        unit.wrapper == nullptr ? std::string_view(unit.text) : ptx_of(unit.wrapper, presented), memory_);
    if (module->syntax().architecture > presented) {
      unsupported(fmt::format(
          "it loads PTX for sm_{} on an emulated sm_{}; compile all its kernels for one architecture",
          module->syntax().architecture, presented));
    }
    unit.module = std::move(module);
    modules_.push_back(unit.module.get());
    return *unit.module;
  } catch (const Fault& fault) {
    Dl_info library{.dli_fname = "this PTX"};
    if (unit.wrapper != nullptr) dladdr(unit.wrapper, &library);
    unsupported(fmt::format("the emulator cannot run {}: {}", library.dli_fname, fault.what()));
  } catch (const ptx::SyntaxError& error) {
    unsupported(unreadable_ptx(error.what()));
  }
}

std::string unreadable_ptx(std::string_view syntax_error) {
  return fmt::format("the emulator cannot read the kernel's PTX ({}); run it on a GPU", syntax_error);
}

}  // namespace warpsift::emulator
