// OpenBLAS, loaded on first use.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "runtime/shared_library.hpp"

namespace matfuse::runtime::cpu {

class Blas {
 public:
  // CBLAS's constants and signatures.
  enum Flag { row_major = 101, as_is = 111, transposed = 112, upper = 121 };
  template <class T>
  struct Routines {
    void (*gemm)(Flag order, Flag, Flag, int m, int n, int k, T alpha, const T* a, int lda,
                 const T* b, int ldb, T beta, T* c, int ldc);
    void (*syrk)(Flag order, Flag half, Flag, int n, int k, T alpha, const T* a, int lda, T beta,
                 T* c, int ldc);
    void (*gemv)(Flag order, Flag, int m, int n, T alpha, const T* a, int lda, const T* x, int incx,
                 T beta, T* y, int incy);
  };

  // Null if none can be used, or if MATFUSE_BLAS=none.
  static const Blas* get();

  // Which was loaded, or where it was looked for.
  static std::string report();

  template <class T>
  const Routines<T>& routines() const {
    if constexpr (std::is_same_v<T, float>) {
      return float32_;
    } else {
      return float64_;
    }
  }

  // Any other, such as "dpotrf_".
  void* function(const std::string& name) const {
    return library_.require((prefix_ + name).c_str());
  }

  // Whether a call stays on its thread, so that each of ours can make its own. That holds if we
  // loaded the library. One that the host had loaded keeps its threads, and gets one call at a
  // time.
  bool is_serial() const { return uses_pthreads_ && thread_count_() == 1; }

  // OpenBLAS has work areas for a fixed number of callers.
  static constexpr int kMostCallers = 64;

 private:
  struct Outcome;
  static const Outcome* outcome();
  explicit Blas(const std::vector<std::string>& already_loaded);

  SharedLibrary library_;
  std::string prefix_;  // of its functions' names
  Routines<float> float32_;
  Routines<double> float64_;
  int (*thread_count_)();
  bool uses_pthreads_;
};

}  // namespace matfuse::runtime::cpu
