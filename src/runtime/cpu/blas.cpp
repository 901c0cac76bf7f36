#include "runtime/cpu/blas.hpp"

#include <algorithm>
#include <vector>

#include "base/check.hpp"
#include "base/environment.hpp"
#include "base/fork.hpp"
#include "base/log.hpp"

namespace matfuse::runtime::cpu {

struct Blas::Outcome {
  const Blas* blas;
  std::string failure;
};

Blas::Blas(const std::vector<std::string>& already_loaded)
    : library_({
          .title = "OpenBLAS",
          .files = {"libscipy_openblas.so", "libopenblas.so.0", "libscipy_openblas-*.so"},
          .wheel_folders = {"scipy_openblas32/lib", "scipy.libs"},
          .remedy = "Large products are slower without it: pip install scipy-openblas32, or "
                    "install the system's OpenBLAS.",
      }),
      prefix_(library_.find("scipy_cblas_sgemm") ? "scipy_" : "") {
  const auto bind = [&]<class Function>(Function*& address, const char* name) {
    address = reinterpret_cast<Function*>(function(name));
  };
  int (*threading)() = nullptr;
  void (*set_thread_count)(int) = nullptr;
  bind(float32_.gemm, "cblas_sgemm");
  bind(float32_.syrk, "cblas_ssyrk");
  bind(float32_.gemv, "cblas_sgemv");
  bind(float64_.gemm, "cblas_dgemm");
  bind(float64_.syrk, "cblas_dsyrk");
  bind(float64_.gemv, "cblas_dgemv");
  bind(thread_count_, "openblas_get_num_threads");
  bind(set_thread_count, "openblas_set_num_threads");
  bind(threading, "openblas_get_parallel");

  // An OpenMP build shares its setting with the host, and a sequential one has no locks.
  uses_pthreads_ = threading() == 1;
  const std::string& path = library_.path();
  const bool host_uses_it = std::count(already_loaded.begin(), already_loaded.end(), path) > 0 ||
                            path.find("/scipy.libs/") != std::string::npos;
  if (uses_pthreads_ && !host_uses_it) set_thread_count(1);
}

const Blas::Outcome* Blas::outcome() {
  static constinit LoadedOnce<Outcome> first_try;
  return first_try.get([]() -> const Outcome* {
    if (word_setting("MATFUSE_BLAS", {"none", "openblas"}) == "none") {
      return new Outcome{nullptr, "OpenBLAS is turned off by MATFUSE_BLAS=none."};
    }
    try {
      return new Outcome{new Blas(SharedLibrary::loaded_paths()), {}};
    } catch (const Error& error) {
      if (logging(LogLevel::plans)) log_line(error.what());
      return new Outcome{nullptr, error.what()};
    }
  });
}

const Blas* Blas::get() { return outcome() ? outcome()->blas : nullptr; }

std::string Blas::report() {
  if (!outcome()) return "OpenBLAS is not used: this process was forked while it was being loaded.";
  const Blas* blas = get();
  if (!blas) return outcome()->failure;
  return fmt::format("OpenBLAS: {}, on {}", blas->library_.path(),
                     blas->is_serial() ? "matfuse's threads" : "its own threads");
}

}  // namespace matfuse::runtime::cpu
