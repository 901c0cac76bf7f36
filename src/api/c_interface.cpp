// matfuse.h: checks what C's types cannot, and turns exceptions into status codes.
#include <cstdio>
#include <iterator>
#include <new>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "matfuse/matfuse.h"
#include "matfuse/pipelines.hpp"
#include "matfuse/system.hpp"

namespace matfuse {
namespace {

// C's numbers are those of the table's rows, from 1. The released ones must never move.
constexpr int kLastDType = MATFUSE_BOOL + std::size(kDTypes) - 1;
static_assert(kLastDType == MATFUSE_COMPLEX128 &&
              kDTypes[MATFUSE_FLOAT64 - MATFUSE_BOOL].dtype == DType::float64);

// Not a string, so that reporting a lack of memory needs none.
thread_local char last_error[2048];

matfuse_status report(matfuse_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

matfuse_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::value:
    case ErrorKind::linalg:
    case ErrorKind::zero_division:
    case ErrorKind::index: return MATFUSE_ERROR_VALUE;
    case ErrorKind::type: return MATFUSE_ERROR_TYPE;
    case ErrorKind::memory: return MATFUSE_ERROR_MEMORY;
    case ErrorKind::device: return MATFUSE_ERROR_DEVICE;
    case ErrorKind::interrupted: return MATFUSE_ERROR_INTERRUPTED;
    default: return MATFUSE_ERROR_INTERNAL;
  }
}

// Converts the arguments of the function with this name.
struct Arguments {
  const char* function;

  void require_range(const char* name, const char* field, int value, int least, int most,
                     ErrorKind kind = ErrorKind::value) const {
    if (value >= least && value <= most) return;
    fail(kind, "{}: {}->{} must be from {} to {}, but is {}. See matfuse.h.", function, name, field,
         least, most, value);
  }

  Array operator()(const char* name, const matfuse_array* array) const {
    if (!array) fail(ErrorKind::value, "{}: {} is NULL. Pass a matfuse_array.", function, name);
    require_range(name, "dtype", array->dtype, MATFUSE_BOOL, kLastDType, ErrorKind::type);
    require_range(name, "ndim", array->ndim, 0, kMaxRank);
    require_range(name, "memory", array->memory, MATFUSE_MEMORY_HOST, MATFUSE_MEMORY_CUDA);
    const bool is_cuda = array->memory == MATFUSE_MEMORY_CUDA;
    if (is_cuda) require_range(name, "gpu", array->gpu, 0, INT16_MAX);
    if (!array->shape && array->ndim > 0) {
      fail(ErrorKind::value, "{}: {}->shape is NULL. Point it at {} sizes.", function, name,
           array->ndim);
    }
    try {
      return Array::view(
          array->data, kDTypes[array->dtype - MATFUSE_BOOL].dtype,
          Shape(array->shape, array->shape + array->ndim),
          Strides(array->strides, array->strides + (array->strides ? array->ndim : 0)),
          is_cuda ? Device::cuda(array->gpu) : Device::cpu());
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}: {}", function, name, error.what());
    }
  }

  Options operator()(const matfuse_options* given) const {
    if (!given) return {};
    const matfuse_options& options = *given;
    if (options.size != sizeof options) {
      fail(ErrorKind::value,
           "{}: options->size is {}, not sizeof(matfuse_options). Start from "
           "MATFUSE_OPTIONS_INIT.",
           function, options.size);
    }
    require_range("options", "precision", options.precision, 0, MATFUSE_PRECISION_PLAIN);
    require_range("options", "device", options.device, 0, MATFUSE_DEVICE_CUDA);
    return {.precision = static_cast<Precision>(options.precision),
            .reorder = options.keep_order == 0,
            .device = static_cast<Placement>(options.device),
            .stream = options.stream};
  }
};

template <class Work>
matfuse_status guarded(const char* function, const Work& work) noexcept {
  try {
    work(Arguments{function});
    last_error[0] = '\0';
    return MATFUSE_OK;
  } catch (const Error& error) {
    return report(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return report(MATFUSE_ERROR_MEMORY, "out of memory on the host.");
  } catch (const std::exception& error) {
    return report(MATFUSE_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(MATFUSE_ERROR_INTERNAL, "internal error: an unknown exception.");
  }
}

}  // namespace
}  // namespace matfuse

using namespace matfuse;

const char* matfuse_last_error() { return last_error; }

const char* matfuse_version() { return version().data(); }

matfuse_status matfuse_add_library_root(const char* folder) {
  return guarded(__func__, [&](Arguments from) {
    if (!folder) fail(ErrorKind::value, "{}: folder is NULL. Pass a path.", from.function);
    add_library_root(folder);
  });
}

matfuse_status matfuse_process_matrices(const matfuse_array* a, const matfuse_array* b,
                                        const matfuse_array* c, int64_t num_iterations,
                                        const matfuse_array* out, const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    process_matrices(from("a", a), from("b", b), from("c", c), num_iterations, from(options),
                     from("out", out));
  });
}

matfuse_status matfuse_matmul(const matfuse_array* a, const matfuse_array* b,
                              const matfuse_array* out, const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    matmul(from("a", a), from("b", b), from(options), from("out", out));
  });
}

matfuse_status matfuse_chain_product(const matfuse_array* a, const matfuse_array* b,
                                     const matfuse_array* c, const matfuse_array* d,
                                     const matfuse_array* out, const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    chain_product(from("a", a), from("b", b), from("c", c), from("d", d), from(options),
                  from("out", out));
  });
}

matfuse_status matfuse_gram(const matfuse_array* a, const matfuse_array* out,
                            const matfuse_options* options) {
  return guarded(__func__,
                 [&](Arguments from) { gram(from("a", a), from(options), from("out", out)); });
}

matfuse_status matfuse_triangular_reduce(const matfuse_array* matrix, const matfuse_array* i,
                                         const matfuse_array* f, const matfuse_array* d,
                                         const matfuse_array* out, const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    triangular_reduce(from("matrix", matrix), from("i", i), from("f", f), from("d", d),
                      from(options), from("out", out));
  });
}

matfuse_status matfuse_matrices_close(const matfuse_array* a, const matfuse_array* b, double atol,
                                      double rtol, const matfuse_array* out,
                                      const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    matrices_close(from("a", a), from("b", b), atol, rtol, from(options), from("out", out));
  });
}

matfuse_status matfuse_exclusive_scan(const matfuse_array* x, const matfuse_array* out,
                                      const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    exclusive_scan(from("x", x), from(options), from("out", out));
  });
}

matfuse_status matfuse_column_sweep(const matfuse_array* f, int64_t sweeps,
                                    const matfuse_array* out, const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    column_sweep(from("f", f), sweeps, from(options), from("out", out));
  });
}

matfuse_status matfuse_stencil6(const matfuse_array* x, double weight, const matfuse_array* out,
                                const matfuse_options* options) {
  return guarded(__func__, [&](Arguments from) {
    stencil6(from("x", x), weight, from(options), from("out", out));
  });
}
