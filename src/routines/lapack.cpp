// The routines on matrices, on the CPU. Each gives a function that takes items one after another.
#include <cmath>
#include <numeric>

#include "routines/fortran.hpp"
#include "routines/matrices.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::routines {
namespace {

using runtime::cpu::Blas;

int side(const ir::Core& core, int axis) {
  return fortran_size(static_cast<double>(core.shape[axis]));
}

template <class T>
T* result_of(const ir::Call& call, const ir::Items& items, int slot, i64 item) {
  return items.result<T>(slot) + item * element_count(call.results[slot].shape);
}

// An OpenBLAS that keeps to one thread gets panels of a large matrix from ours.
int panel_width(int n) { return Blas::get()->is_serial() ? std::min(n, 192) : n; }

// Calls `work(first, width)` for the panels of columns from `begin` to `end` - 1.
void each_panel(int begin, int end, int width, double flops_a_column, const auto& work) {
  if (end - begin <= width) return begin < end ? work(begin, end - begin) : void();
  const auto take = [&](runtime::cpu::Pieces& pieces) {
    for (const i64 piece : pieces) {
      const int first = begin + static_cast<int>(piece) * width;
      work(first, std::min(width, end - first));
    }
  };
  runtime::cpu::in_parallel(ceil_div(end - begin, width), flops_a_column * width / 30, take,
                            Blas::kMostCallers);
}

// A row-major lower triangle is a column-major upper one.
template <class T>
auto cholesky(const ir::Call& call) {
  const Fortran<T> potrf("potrf"), trsm("trsm"), gemm("gemm"), syrk("syrk", "herk");
  const int n = side(call.results[0], 0), panel = panel_width(n);
  const auto factorise = [=](T* a) {
    const auto at = [&](i64 row, i64 column) { return a + column * n + row; };
    for (int k = 0, failed = 0; k < n; k += panel) {
      const int depth = std::min(panel, n - k), next = k + depth;
      potrf('U', depth, at(k, k), n, &failed);
      if (failed != 0) return false;
      each_panel(next, n, panel, 1.0 * depth * depth, [&](int j, int width) {
        trsm('L', 'U', 'C', 'N', depth, width, T{1}, at(k, k), n, at(k, j), n);
      });
      each_panel(next, n, panel, 1.0 * depth * (n - next), [&](int j, int width) {
        gemm('C', 'N', j - next, width, depth, T{-1}, at(k, next), n, at(k, j), n, T{1},
             at(next, j), n);
        syrk('U', 'C', width, depth, Real<T>{-1}, at(k, j), n, Real<T>{1}, at(j, j), n);
      });
    }
    return true;
  };
  return [=](const ir::Items& items) {
    for (i64 item = 0; item < items.count; ++item) {
      items.result<bool>(1)[item] = factorise(items.result<T>(0) + item * n * n);
    }
  };
}

template <class T>
auto lu(const ir::Call& call) {
  const Fortran<T> getrf("getrf"), laswp("laswp"), trsm("trsm"), gemm("gemm");
  const int n = side(call.results[0], 0), panel = panel_width(n);
  const auto factorise = [=](T* a, int* swaps) {
    const auto at = [&](i64 row, i64 column) { return a + column * n + row; };
    bool is_regular = true;
    for (int k = 0, failed = 0; k < n; k += panel) {
      const int depth = std::min(panel, n - k), next = k + depth;
      getrf(n - k, depth, at(k, k), n, swaps + k, &failed);
      is_regular &= failed == 0;
      for (int i = k; i < next; ++i) swaps[i] += k;
      if (k > 0) laswp(k, a, n, k + 1, next, swaps, 1);
      each_panel(next, n, panel, 2.0 * depth * (n - k), [&](int j, int width) {
        laswp(width, at(0, j), n, k + 1, next, swaps, 1);
        trsm('L', 'L', 'N', 'U', depth, width, T{1}, at(k, k), n, at(k, j), n);
        gemm('N', 'N', n - next, width, depth, T{-1}, at(next, k), n, at(k, j), n, T{1},
             at(next, j), n);
      });
    }
    return is_regular;
  };
  return [=](const ir::Items& items) {
    std::vector<T> a(i64{n} * n);
    std::vector<int> swaps(n);  // counted from 1
    for (i64 item = 0; item < items.count; ++item) {
      transpose(items.operand<T>(0) + item * n * n, n, n, n, a.data());
      int sign = factorise(a.data(), swaps.data()) ? 1 : 0;
      transpose(a.data(), n, n, n, items.result<T>(0) + item * n * n);
      i64* origins = items.result<i64>(1) + item * n;
      std::iota(origins, origins + n, 0);
      for (int i = 0; i < n; ++i) {
        std::swap(origins[i], origins[swaps[i] - 1]);
        if (swaps[i] - 1 != i) sign = -sign;
      }
      items.result<std::int32_t>(2)[item] = sign;
    }
  };
}

// Seen column-major, the equation is transposed.
template <class T>
auto solve_triangular(const ir::Call& call) {
  const Fortran<T> trsv("trsv"), trsm("trsm");
  const int n = side(call.results[0], 0), k = side(call.results[0], 1), panel = panel_width(k);
  const char half = call.settings[0] ? 'U' : 'L', diagonal = call.settings[1] ? 'U' : 'N';
  return [=](const ir::Items& items) {
    for (i64 item = 0; item < items.count; ++item) {
      const T* a = items.operand<T>(1) + item * n * n;
      T* x = items.result<T>(0) + item * n * k;
      each_panel(0, k, panel, 1.0 * n * n, [&](int j, int width) {
        if (width == 1) return trsv(half, 'T', diagonal, n, a, n, x + j, k);
        trsm('R', half, 'N', diagonal, width, n, T{1}, a, n, x + j, k);
      });
    }
  };
}

// The rest make the calls that NumPy makes, since a result's signs depend on the method.

template <class T>
auto qr(const ir::Call& call) {
  const Fortran<T> geqrf("geqrf"), orgqr("orgqr", "ungqr");
  const int m = side(call.operands[0], 0), n = side(call.operands[0], 1),
            k = side(call.results[0], 1);
  return [=](const ir::Items& items) {
    std::vector<T> a(i64{m} * std::max(n, k)), taus(std::min(m, n)), work, more_work;
    int failed = 0;
    for (i64 item = 0; item < items.count; ++item) {
      transpose(items.operand<T>(0) + item * m * n, m, n, n, a.data());
      geqrf.with_workspace(work, [&](T* space, int size) {
        geqrf(m, n, a.data(), m, taus.data(), space, size, &failed);
      });
      T* r = result_of<T>(call, items, 1, item);
      transpose(a.data(), n, k, m, r);
      for (i64 i = 1; i < k; ++i) std::fill_n(r + i * n, std::min<i64>(i, n), T{});
      orgqr.with_workspace(more_work, [&](T* space, int size) {
        orgqr(m, k, std::min(m, n), a.data(), m, taus.data(), space, size, &failed);
      });
      transpose(a.data(), k, m, m, result_of<T>(call, items, 0, item));
    }
  };
}

template <class T>
auto eigh(const ir::Call& call) {
  const Fortran<T> syevd("syevd", "heevd");
  const int n = side(call.operands[0], 0);
  const bool has_vectors = call.results.size() > 2;
  const int real_size = fortran_size((has_vectors ? 2.0 * n * n : 0) + 6.0 * n + 1);
  return [=](const ir::Items& items) {
    std::vector<T> a(i64{n} * n), work;
    std::vector<Real<T>> reals(kIsComplex<T> ? real_size : 0);
    std::vector<int> integers(5 * n + 3);
    for (i64 item = 0; item < items.count; ++item) {
      int failed = 0;
      transpose(items.operand<T>(0) + item * n * n, n, n, n, a.data());
      syevd.with_workspace(work, [&](T* space, int size) {
        const auto run = [&](auto... more_space) {
          syevd(has_vectors ? 'V' : 'N', 'L', n, a.data(), n, items.result<Real<T>>(0) + item * n,
                space, size, more_space..., integers.data(), 5 * n + 3, &failed);
        };
        kIsComplex<T> ? run(reals.data(), real_size) : run();
      });
      items.result<bool>(1)[item] = failed == 0;
      if (has_vectors) transpose(a.data(), n, n, n, result_of<T>(call, items, 2, item));
    }
  };
}

template <class T>
auto svd(const ir::Call& call) {
  const Fortran<T> gesdd("gesdd");
  const int m = side(call.operands[0], 0), n = side(call.operands[0], 1), k = std::min(m, n);
  const bool has_vectors = call.results.size() > 2;
  const int left = has_vectors ? side(call.results[2], 1) : 1;
  const int right = has_vectors ? side(call.results[3], 0) : 1;
  const char job = !has_vectors ? 'N' : left == m && right == n ? 'A' : 'S';
  if (has_vectors) fortran_size(4.0 * k * k + 7.0 * k + std::max(m, n));
  return [=](const ir::Items& items) {
    std::vector<T> a(i64{m} * n), u(i64{m} * left), vt(i64{right} * n), work;
    const i64 real_size =
        has_vectors ? k * std::max(5 * i64{k} + 7, 2 * (i64{m} + n) + 1) : 7 * i64{k};
    std::vector<Real<T>> reals(kIsComplex<T> ? real_size : 0);
    std::vector<int> integers(8 * i64{k});
    for (i64 item = 0; item < items.count; ++item) {
      auto* values = items.result<Real<T>>(0) + item * k;
      transpose(items.operand<T>(0) + item * m * n, m, n, n, a.data());
      int failed = std::ranges::any_of(a, [](T x) { return x != x; });
      if (std::ranges::all_of(a, [](T x) { return x - x == T{}; })) {
        gesdd.with_workspace(work, [&](T* space, int size) {
          const auto run = [&](auto... more_space) {
            gesdd(job, m, n, a.data(), m, values, u.data(), m, vt.data(), right, space, size,
                  more_space..., integers.data(), &failed);
          };
          kIsComplex<T> ? run(reals.data()) : run();
        });
      } else {  // on which LAPACK may never end
        std::fill_n(values, k, NAN);
        std::ranges::fill(u, NAN);
        std::ranges::fill(vt, NAN);
      }
      items.result<bool>(1)[item] = failed == 0;
      if (!has_vectors) continue;
      transpose(u.data(), left, m, m, result_of<T>(call, items, 2, item));
      transpose(vt.data(), n, right, right, result_of<T>(call, items, 3, item));
    }
  };
}

// `flops` is for each element of the first operand and each step of `steps`.
std::optional<ir::HostCode> by_lapack(const ir::Call& call, double flops, i64 steps,
                                      const auto& choose) {
  const Blas* blas = Blas::get();
  if (!blas) return {};
  const DType dtype = call.operands[0].dtype;
  if (is_complex(dtype)) flops *= 4;
  flops *= static_cast<double>(element_count(call.operands[0].shape)) * static_cast<double>(steps);
  ir::HostCode code{{}, flops, 300 + flops / 10, blas->is_serial() ? Blas::kMostCallers : 1};
  if (dtype == DType::float32) code.run = choose(float{});
  if (dtype == DType::float64) code.run = choose(double{});
  if (dtype == DType::complex64) code.run = choose(std::complex<float>{});
  if (dtype == DType::complex128) code.run = choose(std::complex<double>{});
  return code;
}

i64 rows_in(const ir::Call& call) { return call.operands[0].shape[0]; }
i64 shorter_side(const ir::Call& call) { return std::ranges::min(call.operands[0].shape); }

// A formula has a cost for each instruction, which only a batch repays.
bool is_best_written_out(const ir::Call& call, i64 items) {
  return rows_in(call) <= kLargestWrittenOut && items >= 32 && !is_complex(call.operands[0].dtype);
}

}  // namespace

std::optional<ir::HostCode> cholesky_on_cpu(const ir::Call& call, i64 items) {
  if (is_best_written_out(call, items)) return {};
  return by_lapack(call, 1.0 / 3, rows_in(call), [&]<class T>(T) { return cholesky<T>(call); });
}

std::optional<ir::HostCode> lu_on_cpu(const ir::Call& call, i64 items) {
  if (is_best_written_out(call, items)) return {};
  return by_lapack(call, 2.0 / 3, rows_in(call), [&]<class T>(T) { return lu<T>(call); });
}

std::optional<ir::HostCode> solve_triangular_on_cpu(const ir::Call& call, i64 items) {
  if (is_best_written_out(call, items)) return {};
  return by_lapack(call, 1, rows_in(call), [&]<class T>(T) { return solve_triangular<T>(call); });
}

std::optional<ir::HostCode> qr_on_cpu(const ir::Call& call, i64 /*items*/) {
  return by_lapack(call, 4, shorter_side(call), [&]<class T>(T) { return qr<T>(call); });
}

std::optional<ir::HostCode> eigh_on_cpu(const ir::Call& call, i64 /*items*/) {
  return by_lapack(call, 9, rows_in(call), [&]<class T>(T) { return eigh<T>(call); });
}

std::optional<ir::HostCode> svd_on_cpu(const ir::Call& call, i64 /*items*/) {
  return by_lapack(call, 20, shorter_side(call), [&]<class T>(T) { return svd<T>(call); });
}

}  // namespace matfuse::routines
