/* What the stand-in CUDA runtime offers beyond the runtime API. A host program finds these with dlsym. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Why a launch stopped. */
typedef enum {
  WARPSIFT_EMULATOR_NO_FAULT = 0,
  WARPSIFT_EMULATOR_OUT_OF_BOUNDS,     /**< An access left its allocation, shared array or frame. */
  WARPSIFT_EMULATOR_MISALIGNED,        /**< An access was not aligned to its width. */
  WARPSIFT_EMULATOR_RACE,              /**< Two threads met in shared memory with no barrier between. */
  WARPSIFT_EMULATOR_DIVERGENT_BARRIER, /**< Threads that must meet wait at different barriers. */
  WARPSIFT_EMULATOR_NO_PROGRESS,       /**< The step budget ran out, or every thread waits. */
  WARPSIFT_EMULATOR_TRAP,              /**< A trap or a failed device assertion. */
  WARPSIFT_EMULATOR_UNSUPPORTED        /**< The emulator lacks something. Not the kernel's fault. */
} warpsift_emulator_fault;

/** Says why the emulator cannot run a plugin that was just loaded, and the remedy; NULL if it can. */
const char* warpsift_emulator_inspect(const char* plugin_path);

/** Names the architecture that the emulator presents, such as "sm_90". Load the plugin first. */
const char* warpsift_emulator_architecture(void);

/** Seeds the schedule of the launches that follow, and allows each this many warp instructions. */
void warpsift_emulator_configure(uint64_t schedule_seed, uint64_t step_budget);

/** Turns the search for shared-memory races on (the default) or off, so that a racy kernel runs to its end.
 */
void warpsift_emulator_detect_races(int enabled);

/**
 * Returns the first fault since the last call and clears it, with the runtime's sticky error, so that the
 * process can go on. `message` names the kernel, thread and source line, and lasts until the next call.
 */
warpsift_emulator_fault warpsift_emulator_take_fault(const char** message);

/** Counts the kernels' branches into `counters`, whose size is a power of two. NULL stops the counting. */
void warpsift_emulator_count_branches(uint8_t* counters, size_t size);

/** Hears of a launch: the kernel's mangled name, its block's three extents and its dynamic shared memory. */
typedef void warpsift_emulator_launch_listener(void* context, const char* kernel, const unsigned* block,
                                               size_t shared_bytes);

/** Tells `listener` of each launch that is asked for, even one that is refused or captured. NULL stops that.
 */
void warpsift_emulator_watch_launches(warpsift_emulator_launch_listener* listener, void* context);

/** Hears of a line of CUDA source, perhaps more than once. The path does not end in a zero. */
typedef void warpsift_emulator_line_listener(void* context, const char* path, size_t path_size,
                                             uint32_t line);

/** Lists the lines that have code in the PTX that has been read. Inspecting a plugin reads all of its PTX. */
void warpsift_emulator_list_lines(warpsift_emulator_line_listener* listener, void* context);

/** Lists the lines that have run for the first time since the last call. */
void warpsift_emulator_take_run_lines(warpsift_emulator_line_listener* listener, void* context);

#ifdef __cplusplus
}
#endif
