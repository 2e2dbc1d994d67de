/* What libwarpsift_worker.so offers to a process that hosts a target, such as the Python worker.
 *
 * The supervisor starts that process with the library's path in WARPSIFT_WORKER_LIBRARY. A host that cannot
 * load its target says why on standard error and exits with status 3.
 */
#ifndef WARPSIFT_WORKER_H
#define WARPSIFT_WORKER_H

#include <warpsift/target.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/**
 * Call this first. It ties the process's life to the supervisor's and settles the device.
 * Returns "cuda" (device 0 of those visible) or "cpu"; exits with status 3 if a GPU was demanded and none is
 * there.
 */
const char* warpsift_worker_start(void);

/**
 * The part of warpsift_worker_start that does not start CUDA, for a host that will fork. `on_gpu` is what
 * that function found in another process. Each fork calls this again, once it has its own descriptors.
 */
void warpsift_worker_attach(int on_gpu);

/** Serves a target until the supervisor is done. On "cpu" its tensors are plain host memory. */
int warpsift_worker_serve(const warpsift_target* target);

/**
 * The same on "cpu", with the tensors in the emulator's memory. The host has loaded the emulator before its
 * framework. `graphs` is 0 if the target's work cannot be captured there.
 */
int warpsift_worker_serve_emulated(const warpsift_target* target, int graphs);

/**
 * Loads a plugin and serves it; on "cpu", on the emulator. `about` is NULL, or a JSON object whose keys are
 * added to the plugin's description.
 */
int warpsift_worker_serve_plugin(const char* path, const char* about);

/**
 * Lets ops that the host defines judge a plugin. `target` makes their instances "reference:OP", and the host
 * puts their schemas in `about`. Call it before serving.
 */
void warpsift_worker_add_references(const warpsift_target* target);

/**
 * Picks one of several ways to run a kernel, such as an autotuner's configurations, and returns its index.
 * The case is run again until each has been picked. A finding quotes the options that it ran under.
 */
size_t warpsift_worker_choose(const char* const* options, size_t count);

/**
 * Adds errors to the values of a reference's run number `run`, from which tolerances are measured. Each value
 * draws one number from -2 to 2. Its errors are that number times the relative `roundoff`, times `least` for
 * an underflow that keeps its sign, and times `absolute` and its own element of `scales`, which may be NULL.
 * `site` numbers the calls within a run. In odd runs equal values draw alike, because they round alike.
 */
void warpsift_worker_add_errors(double* values, size_t count, uint32_t run, uint32_t site, double roundoff,
                                double least, double absolute, const double* scales);

/** Stops (1) or restarts (0) the clock that detects a hang, around an import or a compilation. Calls nest. */
void warpsift_worker_pause(int paused);

/** Adds a note to the report. It may be called at any time, also inside a call of the target. */
void warpsift_worker_note(const char* text);

/**
 * Ends the run with exit status 3, because `file` was about to be loaded from the other side of a comparison.
 * Under `--baseline`, WARPSIFT_OWN_TREE and WARPSIFT_OTHER_TREE name the two sides' folders. It does not
 * return.
 */
void warpsift_worker_wrong_tree(const char* file);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
