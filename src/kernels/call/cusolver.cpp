// Factorisations on a GPU: the routines of routines/cusolver.hpp, as calls of cuSOLVER and cuBLAS.
#include "routines/cusolver.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "codegen/kernel_builder.hpp"
#include "kernels/call/site.hpp"
#include "kernels/methods.hpp"
#include "routines/matrices.hpp"
#include "runtime/cuda/cusolver.hpp"
#include "runtime/cuda/driver.hpp"

namespace matfuse::kernels {
namespace {

using namespace runtime::cuda;
using plan::Bindings;
using Api = CusolverApi;
using Blas = CublasApi;
using ir::Graphs;

constexpr int kThreads = 128;
constexpr i64 kMostSpectra = 512;  // in one call, since each takes much workspace

// For each row of a matrix. The libraries take about this long even where there is little to do.
constexpr double kFactorSeconds = 2e-6, kSpectrumSeconds = 2e-5;

// Where one item is. Before there is a call, that is nowhere.
struct Item {
  const Bindings* bindings = nullptr;
  i64 number = 0;

  template <class T = void>
  T* in(const Place& place) const {
    return bindings ? place.of_item<T>(*bindings, number) : nullptr;
  }
};

// Of four things, the one for float32, float64, complex64 or complex128.
template <class T>
T one_for(DType dtype, T s, T d, T c, T z) {
  return dtype == DType::float32     ? s
         : dtype == DType::float64   ? d
         : dtype == DType::complex64 ? c
                                     : z;
}

// Each works in place on a column-major matrix of `m_` rows and `n_` columns.
class Factoriser {
 public:
  Factoriser(const plan::Task& task, plan::Lowering& lowering)
      : site_(task, lowering),
        lowering_(lowering),
        name_(site_.call.routine->name.data()),
        a_(site_.results[0]),
        dtype_(routines::unpaired(site_.call).results[0].dtype),
        type_(one_for(dtype_, Element::float32, Element::float64, Element::complex64,
                      Element::complex128)),
        real_(computed_in(dtype_) == DType::float32 ? Element::float32 : Element::float64),
        m_(static_cast<int>(site_.call.results[0].shape[1])),
        n_(static_cast<int>(site_.call.results[0].shape[0])),
        count_(static_cast<int>(site_.items)) {}

  void potrf() {
    const Place info = site_.results[1];
    if (!is_batched()) {
      const auto own = [a = a_, n = n_, type = type_](Item item) {
        return std::tuple(Triangle::lower, n, type, item.in(a), n, type);
      };
      return emit(1.0 / 3,
                  each(&Api::cusolverDnXpotrf_bufferSize, &Api::cusolverDnXpotrf, info, own));
    }
    const auto potrf = one_for(dtype_, &Api::cusolverDnSpotrfBatched, &Api::cusolverDnDpotrfBatched,
                               &Api::cusolverDnCpotrfBatched, &Api::cusolverDnZpotrfBatched);
    const auto queue = [=, list = addresses_of(a_), n = n_, count = count_](
                           const Solver& solver, const Bindings& bindings, i64) {
      return (cusolver().*potrf)(solver.handle, Triangle::lower, n, bindings.address(list), n,
                                 info.of_item<int>(bindings, 0), count);
    };
    emit(1.0 / 3, cusolver_call(name_, graphs(), 1, [](Solver&) { return 0; }, queue));
  }

  void getrf() {
    const DType swap = is_batched() ? DType::int32 : DType::int64;
    site_.step.writes = {a_.access.buffer};
    const Place a = a_, swaps = scratch(swap, n_), info = scratch(DType::int32, 1);
    const int n = n_, count = count_;
    const Element type = type_;
    if (is_batched()) {
      const auto getrf = one_for(dtype_, &Blas::cublasSgetrfBatched, &Blas::cublasDgetrfBatched,
                                 &Blas::cublasCgetrfBatched, &Blas::cublasZgetrfBatched);
      const auto queue = [=, list = addresses_of(a)](const Bindings& bindings, void* handle) {
        return (cublas().*getrf)(handle, n, bindings.address(list), n,
                                 swaps.of_item<int>(bindings, 0), info.of_item<int>(bindings, 0),
                                 count);
      };
      emit(2.0 / 3, cublas_call(name_, queue));
    } else {
      const auto measure = [=](Solver& solver) {
        return solver.measure(cusolver().cusolverDnXgetrf_bufferSize,
                              std::tuple(n, n, type, nullptr, n, type));
      };
      const auto queue = [=](const Solver& solver, const Bindings& bindings, i64 i) {
        const std::tuple own(n, n, type, a.of_item(bindings, i), n, swaps.of_item<i64>(bindings, i),
                             type);
        return solver.solve(cusolver().cusolverDnXgetrf, own, info.of_item<int>(bindings, i));
      };
      emit(2.0 / 3, cusolver_call(name_, graphs(), count, measure, queue));
    }

    codegen::KernelBuilder kernel(lowering_, "kernels/call/cusolver.cuh", "trace_swaps");
    kernel.value("count", site_.items * n);
    kernel.divisor("side", n);
    kernel.reads("swaps", codegen::type_name(swap), swaps.access.buffer);
    kernel.writes("origins", "i64", site_.results[1].access.buffer);
    kernel.writes("is_swapped", "bool", site_.results[2].access.buffer);
    launch(std::move(kernel), "the order of the rows", site_.items * n);
  }

  void trsm(bool is_transposed) {
    alignas(16) static constexpr float kOne[2] = {1};
    alignas(16) static constexpr double kWideOne[2] = {1};
    const void* const one = real_ == Element::float32 ? static_cast<const void*>(kOne) : kWideOne;
    const std::vector<i64>& settings = site_.call.settings;
    const Triangle half = (settings[0] != 0) != is_transposed ? Triangle::lower : Triangle::upper;
    const Operand op = is_transposed ? Operand::transposed : Operand::as_is;
    const Diagonal diagonal = settings[1] != 0 ? Diagonal::ones : Diagonal::as_is;
    const Place b = a_, a = site_.operands[1];
    const int m = m_, n = n_, count = count_;
    const double flops = 1.0 * m / std::min(m, n);
    if (is_batched()) {
      const auto trsm = one_for(dtype_, &Blas::cublasStrsmBatched, &Blas::cublasDtrsmBatched,
                                &Blas::cublasCtrsmBatched, &Blas::cublasZtrsmBatched);
      const auto queue = [=, as = addresses_of(a), bs = addresses_of(b)](const Bindings& bindings,
                                                                         void* handle) {
        return (cublas().*trsm)(handle, Hand::left, half, op, diagonal, m, n, one,
                                bindings.address(as), m, bindings.address(bs), m, count);
      };
      return emit(flops, cublas_call(name_, queue));
    }
    const auto trsv = one_for(dtype_, &Blas::cublasStrsv_v2, &Blas::cublasDtrsv_v2,
                              &Blas::cublasCtrsv_v2, &Blas::cublasZtrsv_v2);
    const auto trsm = one_for(dtype_, &Blas::cublasStrsm_v2, &Blas::cublasDtrsm_v2,
                              &Blas::cublasCtrsm_v2, &Blas::cublasZtrsm_v2);
    const auto queue = [=](const Bindings& bindings, void* handle) {
      CublasStatus status = 0;
      for (i64 i = 0; i < count && status == 0; ++i) {
        void *const left = a.of_item(bindings, i), *const right = b.of_item(bindings, i);
        status = n == 1 ? (cublas().*trsv)(handle, half, op, diagonal, m, left, m, right, 1)
                        : (cublas().*trsm)(handle, Hand::left, half, op, diagonal, m, n, one, left,
                                           m, right, m);
      }
      return status;
    };
    emit(flops, cublas_call(name_, queue));
  }

  void geqrf() {
    const auto own = [a = a_, taus = site_.results[1], m = m_, n = n_, type = type_](Item item) {
      return std::tuple(m, n, type, item.in(a), m, type, item.in(taus), type);
    };
    emit(2, each(&Api::cusolverDnXgeqrf_bufferSize, &Api::cusolverDnXgeqrf,
                 scratch(DType::int32, 1), own));
  }

  void orgqr() {
    const Place a = a_, taus = site_.operands[1], info = scratch(DType::int32, 1);
    const int m = m_, n = n_, k = static_cast<int>(site_.call.operands[1].shape[1]);
    const std::size_t bytes = size_of(dtype_);
    const auto size =
        one_for(dtype_, &Api::cusolverDnSorgqr_bufferSize, &Api::cusolverDnDorgqr_bufferSize,
                &Api::cusolverDnCungqr_bufferSize, &Api::cusolverDnZungqr_bufferSize);
    const auto orgqr = one_for(dtype_, &Api::cusolverDnSorgqr, &Api::cusolverDnDorgqr,
                               &Api::cusolverDnCungqr, &Api::cusolverDnZungqr);
    const auto measure = [=](Solver& solver) {
      int elements = 0;
      const auto status =
          (cusolver().*size)(solver.handle, m, n, k, nullptr, m, nullptr, &elements);
      solver.device_bytes = elements * bytes;
      return status;
    };
    const auto queue = [=](const Solver& solver, const Bindings& bindings, i64 i) {
      return (cusolver().*orgqr)(solver.handle, m, n, k, a.of_item(bindings, i), m,
                                 taus.of_item(bindings, i), solver.device,
                                 static_cast<int>(solver.device_bytes / bytes),
                                 info.of_item<int>(bindings, i));
    };
    emit(2, cusolver_call(name_, graphs(), count_, measure, queue));
  }

  void syevd() {
    const Spectrum job = site_.call.settings[0] != 0 ? Spectrum::vectors : Spectrum::values;
    const auto own = [job, a = a_, values = site_.results[1], n = n_, type = type_,
                      real = real_](Item item) {
      return std::tuple(job, Triangle::lower, n, type, item.in(a), n, real, item.in(values), type);
    };
    const Place info = site_.results[2];
    const i64 count = count_, most = std::min({count, kMostSpectra, INT_MAX / (i64{n_} * n_)});
    const auto measure = [=](Solver& solver) {
      if (most > 1 && later_cusolver()) {
        return solver.measure(later_cusolver()->cusolverDnXsyevBatched_bufferSize, own(Item{}),
                              most);
      }
      return solver.measure(cusolver().cusolverDnXsyevd_bufferSize, own(Item{}));
    };
    const auto queue = [=](const Solver& solver, const Bindings& bindings, i64 number) {
      const Item item{&bindings, number};
      if (most <= 1 || !later_cusolver()) {
        return solver.solve(cusolver().cusolverDnXsyevd, own(item), item.in<int>(info));
      }
      if (number % most != 0) return 0;
      return solver.solve(later_cusolver()->cusolverDnXsyevBatched, own(item), item.in<int>(info),
                          std::min(most, count - number));
    };
    emit(9, cusolver_call(name_, graphs(), count, measure, queue));
  }

  // The polar method is several times quicker than QR iteration, but it shifts a singular matrix.
  void gesvd() {
    const std::vector<Place> results = site_.results;
    const Place &given = site_.operands[0], &info = results[2];
    const bool has_vectors = results.size() > 3;
    const bool is_thin = has_vectors && site_.call.results[3].shape[0] == n_;
    const double most_shift = site_.call.settings[0] != 0 ? 0x1p-27 : 0;
    const auto own = [=, m = m_, n = n_, type = type_, real = real_](Item item, auto... jobs) {
      const auto vectors = [&](int slot) { return has_vectors ? item.in(results[slot]) : nullptr; };
      return std::tuple(jobs..., m, n, type, item.in(results[0]), m, real, item.in(results[1]),
                        type, vectors(3), m, type, vectors(4), n, type);
    };
    const char job = !has_vectors ? 'N' : is_thin ? 'S' : 'A';
    const auto measure = [=](Solver& solver) {
      const auto status = solver.measure(cusolver().cusolverDnXgesvd_bufferSize, own({}, job, job));
      if (status != 0 || !has_vectors) return status;
      return solver.measure(cusolver().cusolverDnXgesvdp_bufferSize,
                            own({}, Spectrum::vectors, is_thin));
    };
    const auto queue = [=](const Solver& solver, const Bindings& bindings, i64 number) {
      const Item item{&bindings, number};
      const auto start = [&](bool is_polar) {
        check(driver().cuMemcpyAsync(item.in(results[0]), item.in(given), given.item_bytes,
                                     solver.stream),
              "copying memory");
        if (!has_vectors) return;
        check(driver().cuMemsetD8Async(item.in(results[5]), is_polar, 1, solver.stream),
              "setting memory");
      };
      if (has_vectors) {
        start(true);
        double shift = 0;
        const auto status =
            solver.solve(cusolver().cusolverDnXgesvdp, own(item, Spectrum::vectors, is_thin),
                         item.in<int>(info), &shift);
        if (status != 0 || shift <= most_shift) return status;
      }
      start(false);
      return solver.solve(cusolver().cusolverDnXgesvd, own(item, job, job), item.in<int>(info));
    };
    emit(20, cusolver_call(name_, graphs(), count_, measure, queue));
  }

 private:
  Graphs graphs() const { return site_.call.routine->graphs; }

  // The batched functions give a matrix only a small part of the GPU.
  bool is_batched() const {
    constexpr i64 kSideForOne = 256;
    return count_ >= 2 + i64{m_} * m_ / (kSideForOne * kSideForOne);
  }

  // A function whose `own(item)` arguments are also those that measure its workspace.
  plan::LibraryCall each(auto measure, auto solve, const Place& info, auto own) const {
    return cusolver_call(
        name_, graphs(), count_,
        [=](Solver& solver) { return solver.measure(cusolver().*measure, own(Item{})); },
        [=](const Solver& solver, const Bindings& bindings, i64 number) {
          const Item item{&bindings, number};
          return solver.solve(cusolver().*solve, own(item), item.in<int>(info));
        });
  }

  Place scratch(DType dtype, i64 size) {
    const i64 bytes = size * size_of(dtype);
    site_.step.writes.push_back(lowering_.temporary(bytes * count_));
    return {{site_.step.writes.back(), dtype}, bytes};
  }

  plan::BufferId addresses_of(const Place& matrices) {
    const plan::Access& first = matrices.access;
    const plan::BufferId list = lowering_.temporary(site_.items * 8);
    codegen::KernelBuilder kernel(lowering_, "kernels/call/cusolver.cuh", "list_addresses");
    kernel.value("count", count_);
    kernel.value("item_bytes", matrices.item_bytes);
    kernel.reads("first", "u8", first.buffer, first.element.constant * size_of(first.dtype));
    kernel.writes("addresses", "u64", list);
    launch(std::move(kernel), "the address of each matrix", count_);
    site_.step.reads.push_back(list);
    return list;
  }

  void launch(codegen::KernelBuilder kernel, std::string detail, i64 count) {
    lowering_.emit(std::move(kernel).finish(
        {.kind = "map", .detail = std::move(detail), .bytes = 8 * static_cast<double>(count)},
        {.grid = {ceil_div(count, kThreads), 1, 1}, .threads = kThreads}));
  }

  // `flops` is for each element and each step along the shorter side.
  void emit(double flops, plan::LibraryCall call) {
    site_.step.flops = flops * (is_complex(dtype_) ? 4 : 1) * count_ * m_ * n_ * std::min(m_, n_);
    const bool is_one_by_one = site_.call.routine == &routines::kGesvd || !is_batched();
    const int turns = is_one_by_one ? count_ : 1;
    const bool waits = call.graphs == Graphs::none;
    site_.step.seconds = (waits ? kSpectrumSeconds : kFactorSeconds) * std::min(m_, n_) * turns;
    site_.step.action = std::move(call);
    lowering_.emit(std::move(site_.step));
  }

  CallSite site_;
  plan::Lowering& lowering_;
  const char* const name_;
  const Place a_;
  const DType dtype_;
  const Element type_, real_;
  const int m_, n_, count_;
};

plan::Formula transposed(const plan::Formula& matrices) {
  std::vector<int> order(matrices.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-1], order.end()[-2]);
  return plan::permute(matrices, order);
}

// A real triangle is read where it lies, by rows or by columns.
void substitute(plan::Task task, plan::Lowering& lowering) {
  const bool is_real = task.as<ir::Call>()->operands[1].shape.size() == 2;
  const bool by_columns = is_real && is_row_major(transposed(task.operands[1]));
  if (by_columns) task.operands[1] = transposed(task.operands[1]);
  Factoriser(task, lowering).trsm(!by_columns);
}

}  // namespace

bool factorise_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  using namespace routines;
  constexpr std::pair<const ir::Routine*, void (Factoriser::*)()> kMethods[] = {
      {&kPotrf, &Factoriser::potrf}, {&kGetrf, &Factoriser::getrf}, {&kGeqrf, &Factoriser::geqrf},
      {&kOrgqr, &Factoriser::orgqr}, {&kSyevd, &Factoriser::syevd}, {&kGesvd, &Factoriser::gesvd}};
  const auto* call = task.as<ir::Call>();
  if (!call) return false;
  for (const auto& [routine, method] : kMethods) {
    if (routine != call->routine) continue;
    (Factoriser(task, lowering).*method)();
    return true;
  }
  if (call->routine == &kTrsm) substitute(task, lowering);
  return call->routine == &kTrsm;
}

}  // namespace matfuse::kernels
