/* The ready-made pipelines, for C and for any language that can call it. pipelines.hpp says what
 * each computes.
 *
 * Every function is safe from several threads. One that fails returns a status other than
 * MATFUSE_OK, and leaves a message for matfuse_last_error. `out` must have the result's shape and
 * dtype, and live where the inputs do; it may overlap them. `options` may be NULL. Work on device
 * arrays is only queued on the stream; work on host arrays is complete on return. */
#ifndef MATFUSE_MATFUSE_H
#define MATFUSE_MATFUSE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum matfuse_status {
  MATFUSE_OK = 0,
  MATFUSE_ERROR_VALUE = 1,  /* a shape, pointer, count or option */
  MATFUSE_ERROR_TYPE = 2,   /* a dtype */
  MATFUSE_ERROR_MEMORY = 3, /* on the host or the GPU */
  MATFUSE_ERROR_DEVICE = 4, /* no GPU, a missing library, or a CUDA error */
  MATFUSE_ERROR_INTERRUPTED = 5,
  MATFUSE_ERROR_INTERNAL = 6
} matfuse_status;

/* Fields hold these as int32_t, so that a struct's layout is the same in every language. */
enum matfuse_dtype {
  MATFUSE_BOOL = 1, /* one byte, 0 or 1 */
  MATFUSE_INT8 = 2,
  MATFUSE_INT16 = 3,
  MATFUSE_INT32 = 4,
  MATFUSE_INT64 = 5,
  MATFUSE_UINT8 = 6,
  MATFUSE_UINT16 = 7,
  MATFUSE_UINT32 = 8,
  MATFUSE_UINT64 = 9,
  MATFUSE_FLOAT32 = 10,
  MATFUSE_FLOAT64 = 11,
  MATFUSE_FLOAT16 = 12,
  MATFUSE_BFLOAT16 = 13,
  MATFUSE_COMPLEX64 = 14, /* the real part, and then the imaginary one */
  MATFUSE_COMPLEX128 = 15
};
enum matfuse_memory { MATFUSE_MEMORY_HOST = 0, MATFUSE_MEMORY_CUDA = 1 };
enum matfuse_precision { MATFUSE_PRECISION_AUTO = 0, MATFUSE_PRECISION_PLAIN = 1 };
enum matfuse_device { MATFUSE_DEVICE_AUTO = 0, MATFUSE_DEVICE_CPU = 1, MATFUSE_DEVICE_CUDA = 2 };

/* A view of the caller's memory. With the last three fields zero, it is row-major on the host. */
typedef struct matfuse_array {
  const void* data;       /* the element at index 0, 0, ...; only an `out` is written */
  int32_t dtype;          /* a matfuse_dtype */
  int32_t ndim;           /* from 0 to 6 */
  const int64_t* shape;   /* ndim sizes */
  const int64_t* strides; /* in elements, and may be zero or negative; NULL for row-major */
  int32_t memory;         /* a matfuse_memory */
  int32_t gpu;            /* CUDA's number for the GPU that has the memory */
} matfuse_array;

/* Start from MATFUSE_OPTIONS_INIT. Zero is every other field's default. */
typedef struct matfuse_options {
  size_t size;        /* sizeof(matfuse_options), which shows that it was initialised */
  void* stream;       /* a cudaStream_t */
  int32_t precision;  /* a matfuse_precision */
  int32_t device;     /* a matfuse_device: where to compute */
  int32_t keep_order; /* not zero: products stay in the order written */
  int32_t reserved;   /* in place of padding */
} matfuse_options;

#define MATFUSE_OPTIONS_INIT {sizeof(matfuse_options), NULL, 0, 0, 0, 0}

/* Why this thread's latest call failed, or "" if it did not. It lasts until its next call. */
const char* matfuse_last_error(void);

const char* matfuse_version(void);

/* Adds a folder, such as a site-packages, in which to look for OpenBLAS, NVRTC and cuBLAS. */
matfuse_status matfuse_add_library_root(const char* folder);

matfuse_status matfuse_process_matrices(const matfuse_array* a, const matfuse_array* b,
                                        const matfuse_array* c, int64_t num_iterations,
                                        const matfuse_array* out, const matfuse_options* options);

matfuse_status matfuse_matmul(const matfuse_array* a, const matfuse_array* b,
                              const matfuse_array* out, const matfuse_options* options);

matfuse_status matfuse_chain_product(const matfuse_array* a, const matfuse_array* b,
                                     const matfuse_array* c, const matfuse_array* d,
                                     const matfuse_array* out, const matfuse_options* options);

matfuse_status matfuse_gram(const matfuse_array* a, const matfuse_array* out,
                            const matfuse_options* options);

matfuse_status matfuse_triangular_reduce(const matfuse_array* matrix, const matfuse_array* i,
                                         const matfuse_array* f, const matfuse_array* d,
                                         const matfuse_array* out, const matfuse_options* options);

matfuse_status matfuse_matrices_close(const matfuse_array* a, const matfuse_array* b, double atol,
                                      double rtol, const matfuse_array* out,
                                      const matfuse_options* options);

matfuse_status matfuse_exclusive_scan(const matfuse_array* x, const matfuse_array* out,
                                      const matfuse_options* options);

matfuse_status matfuse_column_sweep(const matfuse_array* f, int64_t sweeps,
                                    const matfuse_array* out, const matfuse_options* options);

matfuse_status matfuse_stencil6(const matfuse_array* x, double weight, const matfuse_array* out,
                                const matfuse_options* options);

#ifdef __cplusplus
}
#endif

#endif
