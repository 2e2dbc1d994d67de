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
  WARPSIFT_EMULATOR_RACE,              /**< Two threads shared a word of shared memory, unordered. */
  WARPSIFT_EMULATOR_GLOBAL_RACE,       /**< Two warps shared a word of global memory, unordered. */
  WARPSIFT_EMULATOR_PENDING_COPY,      /**< An asynchronous copy's target was used before the wait for it. */
  WARPSIFT_EMULATOR_EARLY_ACCESS,      /**< A programmatic dependent did not wait for the grid before it. */
  WARPSIFT_EMULATOR_DIVERGENT_BARRIER, /**< Threads disagree on a barrier, or on a collective's mask. */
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

/** Turns the search for races on (the default) or off, so that a racy kernel runs to its end. */
void warpsift_emulator_detect_races(int enabled);

/**
 * Returns the first fault since the last call and clears it, with the runtime's sticky error, so that the
 * process can go on. `message` names the kernel, thread and source line, and lasts until the next call.
 */
warpsift_emulator_fault warpsift_emulator_take_fault(const char** message);

/**
 * The same for the first collision since the last call. A collision is a pair of unordered writes of
 * different values to one word of an allocation. It does not stop the launch, because kernels often send
 * their padding to words that nobody reads.
 */
warpsift_emulator_fault warpsift_emulator_take_collision(const char** message);

/** Makes the first write of each collision the one that stays (1), or the second (0, the default). */
void warpsift_emulator_keep_first_writes(int enabled);

/** Counts the kernels' branches into `counters`, whose size is a power of two. NULL stops the counting. */
void warpsift_emulator_count_branches(uint8_t* counters, size_t size);

/** The outcomes of comparing a left operand with a right one. A NaN gives none of them. */
enum { WARPSIFT_EMULATOR_LESS = 1, WARPSIFT_EMULATOR_EQUAL = 2, WARPSIFT_EMULATOR_GREATER = 4 };

/**
 * What the threads saw at one instruction that compares: setp, set, or the min or max of integers. Each
 * launch also compares its grid and its shared memory with the device's limits, and its blocks with one wave
 * of them.
 */
typedef struct {
  uint64_t site; /**< Names the instruction, and is the same in every process. */
  int64_t left;  /**< Of integers that were never equal, the pair that came closest. Both are 0 for floats. */
  int64_t right;
  uint8_t orders;  /**< A bit for each outcome that some thread saw. */
  uint8_t uniform; /**< Whether all threads of the warp that came closest had that same pair. */
} warpsift_emulator_comparison;

/** Starts a new record of the comparisons that kernels make. */
void warpsift_emulator_record_comparisons(void);

/** Stops recording and gives the record, which lasts until the next one starts. Returns its length. */
size_t warpsift_emulator_take_comparisons(const warpsift_emulator_comparison** comparisons);

/** Called with a kernel's mangled name, the extents of its grid and block, and its dynamic shared bytes. */
typedef void warpsift_emulator_launch_listener(void* context, const char* kernel, const unsigned* grid,
                                               const unsigned* block, size_t shared_bytes);

/** Calls `listener` for each launch, even one that is refused or captured. NULL stops the calls. */
void warpsift_emulator_watch_launches(warpsift_emulator_launch_listener* listener, void* context);

/** Called for a line of CUDA source, perhaps more than once. The path is not null-terminated. */
typedef void warpsift_emulator_line_listener(void* context, const char* path, size_t path_size,
                                             uint32_t line);

/** Lists the lines of the PTX that has been read since the last call. Inspecting a plugin reads all of it. */
void warpsift_emulator_list_lines(warpsift_emulator_line_listener* listener, void* context);

/** Lists the lines that have run for the first time since the last call. */
void warpsift_emulator_take_run_lines(warpsift_emulator_line_listener* listener, void* context);

/* The rest is for a framework such as torch, whose own kernels cannot run here. */

/** Makes the device report this architecture, such as 90, whatever code is loaded. Call it first. */
void warpsift_emulator_present(unsigned architecture);

/**
 * An allocator with the signatures that torch asks for. It may be called during a capture, and what it
 * allocates then lasts until both the graph and the caller have released it.
 */
void* warpsift_emulator_allocate(size_t bytes, int device, void* stream);
void warpsift_emulator_free(void* pointer, size_t bytes, int device, void* stream);

/**
 * Asks whether the caller may now do a kernel's work on the host. Returns 0 if so, -1 if a stream is
 * capturing and the work must be recorded, and the sticky error if a kernel has faulted.
 */
int warpsift_emulator_begin_host_work(void);

/** Runs recorded work, or with `discard` releases it. Returns NULL, or why the work failed. */
typedef const char* warpsift_emulator_host_work(uint64_t id, int discard);

/** Adds work to the graph that a stream is capturing, and returns a cudaError_t. */
int warpsift_emulator_record_host_work(void* stream, warpsift_emulator_host_work* work, uint64_t id);

/** Names an instruction of a cudaKernel_t that the emulator lacks, or returns NULL if it has them all. */
const char* warpsift_emulator_lacks(const void* kernel);

/**
 * Says that a kernel's compiler has many threads store their own copies of a value in one word of shared
 * memory, as Triton does. The copies can differ by a rounding, and such stores are then collisions.
 */
void warpsift_emulator_expect_copies(const void* kernel);

/** Records that code in this process has bypassed the emulator. Every later check for faults reports it. */
void warpsift_emulator_note_escape(const char* message);

#ifdef __cplusplus
}
#endif
