/* The target ABI, version 1: how warpsift calls a kernel. Plain C.
 *
 * These structs never change. A new feature is a new verb, argument name or contract key.
 */
#ifndef WARPSIFT_TARGET_H
#define WARPSIFT_TARGET_H

/* Every DLPack header has the same include guard, so the first one wins. The build's own may be newer than
 * the one that is installed with warpsift, and therefore comes first. */
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#elif __has_include(<ATen/dlpack.h>)
#include <ATen/dlpack.h>
#else
#include <warpsift-dlpack/dlpack.h>
#endif
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How a call ended. With any but OK, the target says why in the call's `message`. */
enum {
  WARPSIFT_OK = 0,
  WARPSIFT_DECLINED = 1,   /**< The input is past a joint limit of the contract. Counted, never a finding. */
  WARPSIFT_ERROR = 2,      /**< The target failed on a valid input. An `error` finding. */
  WARPSIFT_UNAVAILABLE = 3 /**< The machine lacks something, such as memory. Not the kernel's fault. */
};

/** What a target may do with an argument. */
enum { WARPSIFT_INPUT = 0, WARPSIFT_OUTPUT = 1, WARPSIFT_IN_OUT = 2 };

/**
 * A named tensor, owned by warpsift. `strides` is never NULL, counts elements, and `byte_offset` is 0.
 * A scalar is a tensor of no dimensions on kDLCPU, holding an int64 or a float64.
 */
typedef struct {
  const char* name;
  int32_t role;
  DLTensor tensor;
} warpsift_argument;

/** One request to an entry point. The target enqueues its work on `stream` and need not wait for it. */
typedef struct {
  const char* verb; /**< "run" for a kernel, "workspace" to size its scratch; stateful ops have more. */
  const warpsift_argument* arguments;
  size_t argument_count;
  void* stream;  /**< A cudaStream_t, which may be capturing a graph. */
  char* message; /**< Room for `message_size` bytes, the closing NUL included. */
  size_t message_size;
} warpsift_call;

typedef struct {
  /** The entry points and their contracts, as JSON that lasts as long as the target. */
  const char* (*describe)(void);
  /** Makes an instance of the named entry point, or returns NULL and says why in `message`. */
  void* (*create)(const char* entry, char* message, size_t message_size);
  /** Returns one of the statuses above. */
  int32_t (*call)(void* instance, const warpsift_call* call);
  void (*destroy)(void* instance);
} warpsift_target;

/** The one symbol that a plugin exports. */
__attribute__((visibility("default"))) const warpsift_target* warpsift_target_v1(void);

#ifdef __cplusplus
}
#endif

#endif
