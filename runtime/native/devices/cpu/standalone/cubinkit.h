/* Launches the kernels of objects that cubin-translate has made. Link with libcubinkit.a.
 *
 * A kernel's pointers are ordinary ones. Align buffers as a GPU would, to 16 bytes at least. */
#ifndef CUBINKIT_H
#define CUBINKIT_H
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cubinkit_kernel cubinkit_kernel;

typedef struct cubinkit_config {
  unsigned grid[3], block[3];
  unsigned dynamic_shared_size;
  int cooperative; /* whether the blocks may wait for each other, as in grid.sync() */
} cubinkit_config;

/* By its mangled name. Null if no object of the program has it, or if several do. */
const cubinkit_kernel* cubinkit_find(const char* name);

/* The bytes of a parameter, or 0 after the last. */
size_t cubinkit_parameter_size(const cubinkit_kernel* kernel, size_t index);

/* A __device__ or __constant__ variable of the kernel's module, or null. `size` may be null. */
void* cubinkit_variable(const cubinkit_kernel* kernel, const char* name, size_t* size);

/* Runs a grid to its end, on all cores. `arguments` points to each, as for cuLaunchKernel.
 * Returns 0, or the CUresult of a GPU's driver. */
int cubinkit_launch(const cubinkit_kernel* kernel, const cubinkit_config* config, void** arguments);

/* Why this thread's last call that failed did so. */
const char* cubinkit_error(void);

#ifdef __cplusplus
}
#endif
#endif
