// Calls of BLAS and LAPACK, whose matrices are column-major and whose arguments go by address.
#pragma once

#include <algorithm>
#include <complex>
#include <limits>
#include <vector>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "runtime/cpu/blas.hpp"

namespace matfuse::routines {

inline int fortran_size(double size) {
  if (size <= std::numeric_limits<int>::max()) return static_cast<int>(size);
  fail(ErrorKind::memory,
       "LAPACK counts in 32 bits, but this needs {} elements. Use a smaller matrix.",
       count_text(size));
}

template <class T>
using Real = decltype(std::abs(T()));

template <class T>
constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

template <class T>
class Fortran {
 public:
  // The names are without the letter for the type. OpenBLAS must be in use.
  explicit Fortran(const char* name, const char* complex_name = nullptr)
      : address_(runtime::cpu::Blas::get()->function(
            fmt::format("{}{}_", "sdcz"[2 * kIsComplex<T> + (sizeof(Real<T>) == 8)],
                        kIsComplex<T> && complex_name ? complex_name : name))) {}

  template <class... Arguments>
  void operator()(const Arguments&... arguments) const {
    // The lengths of up to four strings follow.
    using Length = std::size_t;
    using Signature = void(decltype(by_address(arguments))..., Length, Length, Length, Length);
    reinterpret_cast<Signature*>(address_)(by_address(arguments)..., 1, 1, 1, 1);
  }

  // `run(work, size)` makes a call that takes a workspace. With the size -1, that only measures it.
  static void with_workspace(std::vector<T>& work, const auto& run) {
    if (work.empty()) {
      T wanted = 1;
      run(&wanted, -1);
      work.resize(
          fortran_size(std::real(wanted) * (1 + 1e-6) + 1));  // a float32 may have rounded it down
    }
    run(work.data(), static_cast<int>(work.size()));
  }

 private:
  template <class Argument>
  static const void* by_address(const Argument& argument) {
    if constexpr (std::is_pointer_v<Argument>) {
      return argument;
    } else {
      static_assert(std::is_same_v<Argument, int> || std::is_same_v<Argument, char> ||
                    std::is_same_v<Argument, T> || std::is_same_v<Argument, Real<T>>);
      return &argument;
    }
  }

  void* address_;
};

// to[j][i] = from[i][j], where the rows of `from` are `pitch` apart.
template <class T>
void transpose(const T* from, i64 rows, i64 columns, i64 pitch, T* to) {
  constexpr i64 kBand = 16;
  for (i64 first = 0; first < rows; first += kBand) {
    const i64 last = std::min(first + kBand, rows);
    for (i64 j = 0; j < columns; ++j) {
      for (i64 i = first; i < last; ++i) to[j * rows + i] = from[i * pitch + j];
    }
  }
}

}  // namespace matfuse::routines
