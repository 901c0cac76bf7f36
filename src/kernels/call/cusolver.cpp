// Factorisations on a GPU: the routines of routines/cusolver.hpp, as calls of cuSOLVER and cuBLAS.
#include "routines/cusolver.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/kernel_builder.hpp"
#include "kernels/call/site.hpp"
#include "kernels/methods.hpp"
#include "runtime/cuda/cusolver.hpp"

namespace matfuse::kernels {
namespace {

using namespace runtime::cuda;
using plan::Bindings;
using Api = CusolverApi;
using ir::Graphs;

constexpr int kThreads = 128;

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

// Each works in place on a column-major matrix of `m_` rows and `n_` columns.
template <class T>
class Factoriser {
 public:
  Factoriser(const plan::Task& task, plan::Lowering& lowering)
      : site_(task, lowering),
        lowering_(lowering),
        name_(site_.call.routine->name.data()),
        a_(site_.results[0]),
        m_(static_cast<int>(site_.call.results[0].shape[1])),
        n_(static_cast<int>(site_.call.results[0].shape[0])),
        count_(static_cast<int>(site_.items)) {}

  void potrf() {
    const Place info = site_.results[1];
    if (!is_batched()) {
      return emit(1.0 / 3, each(&Api::cusolverDnXpotrf_bufferSize, &Api::cusolverDnXpotrf, info,
                                [a = a_, n = n_](Item item) {
                                  return std::tuple(Triangle::lower, n, kType, item.in(a), n,
                                                    kType);
                                }));
    }
    const auto queue = [=, list = addresses_of(a_), n = n_, count = count_](
                           const Solver& solver, const Bindings& bindings, i64) {
      const Api& api = cusolver();
      return for_type<T>(api.cusolverDnSpotrfBatched, api.cusolverDnDpotrfBatched)(
          solver.handle, Triangle::lower, n, bindings.address<T*>(list), n,
          info.of_item<int>(bindings, 0), count);
    };
    emit(1.0 / 3, cusolver_call(name_, graphs(), 1, [](Solver&) { return 0; }, queue));
  }

  void getrf() {
    const DType swap = is_batched() ? DType::int32 : DType::int64;
    const Place a = a_, swaps = scratch(swap, n_), info = scratch(DType::int32, 1);
    const int n = n_, count = count_;
    site_.step.writes = {a.access.buffer, swaps.access.buffer, info.access.buffer};
    if (is_batched()) {
      const auto queue = [=, list = addresses_of(a)](const Bindings& bindings, void* handle) {
        return for_type<T>(cublas().cublasSgetrfBatched, cublas().cublasDgetrfBatched)(
            handle, n, bindings.address<T*>(list), n, swaps.of_item<int>(bindings, 0),
            info.of_item<int>(bindings, 0), count);
      };
      emit(2.0 / 3, cublas_call(name_, queue));
    } else {
      const auto measure = [=](Solver& solver) {
        return solver.measure(cusolver().cusolverDnXgetrf_bufferSize, n, n, kType, nullptr, n,
                              kType);
      };
      const auto queue = [=](const Solver& solver, const Bindings& bindings, i64 i) {
        return solver.solve(cusolver().cusolverDnXgetrf, info.of_item<int>(bindings, i), n, n,
                            kType, a.of_item(bindings, i), n, swaps.of_item<i64>(bindings, i),
                            kType);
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
    const std::vector<i64>& settings = site_.call.settings;
    const Triangle half = (settings[0] != 0) != is_transposed ? Triangle::lower : Triangle::upper;
    const Operand op = is_transposed ? Operand::transposed : Operand::as_is;
    const Diagonal diagonal = settings[1] != 0 ? Diagonal::ones : Diagonal::as_is;
    const Place b = a_, a = site_.operands[1];
    const int m = m_, n = n_, count = count_;
    const T one = 1;
    site_.step.flops = 1.0 * count * m * m * n;
    if (is_batched()) {
      const auto queue = [=, as = addresses_of(a), bs = addresses_of(b)](const Bindings& bindings,
                                                                         void* handle) {
        return for_type<T>(cublas().cublasStrsmBatched, cublas().cublasDtrsmBatched)(
            handle, Hand::left, half, op, diagonal, m, n, &one, bindings.address<T*>(as), m,
            bindings.address<T*>(bs), m, count);
      };
      return emit(cublas_call(name_, queue));
    }
    emit(cublas_call(name_, [=](const Bindings& bindings, void* handle) {
      const auto trsv = for_type<T>(cublas().cublasStrsv_v2, cublas().cublasDtrsv_v2);
      const auto trsm = for_type<T>(cublas().cublasStrsm_v2, cublas().cublasDtrsm_v2);
      CublasStatus status = 0;
      for (i64 i = 0; i < count && status == 0; ++i) {
        T *const left = a.of_item<T>(bindings, i), *const right = b.of_item<T>(bindings, i);
        status = n == 1
                     ? trsv(handle, half, op, diagonal, m, left, m, right, 1)
                     : trsm(handle, Hand::left, half, op, diagonal, m, n, &one, left, m, right, m);
      }
      return status;
    }));
  }

  void geqrf() {
    const auto own = [a = a_, taus = site_.results[1], m = m_, n = n_](Item item) {
      return std::tuple(m, n, kType, item.in(a), m, kType, item.in(taus), kType);
    };
    emit(2, each(&Api::cusolverDnXgeqrf_bufferSize, &Api::cusolverDnXgeqrf,
                 scratch(DType::int32, 1), own));
  }

  void orgqr() {
    const Place a = a_, taus = site_.operands[1], info = scratch(DType::int32, 1);
    const int m = m_, n = n_, k = static_cast<int>(site_.call.operands[1].shape[0]);
    const auto measure = [=](Solver& solver) {
      const Api& api = cusolver();
      int size = 0;
      const auto status =
          for_type<T>(api.cusolverDnSorgqr_bufferSize, api.cusolverDnDorgqr_bufferSize)(
              solver.handle, m, n, k, nullptr, m, nullptr, &size);
      solver.device_bytes = size * sizeof(T);
      return status;
    };
    const auto queue = [=](const Solver& solver, const Bindings& bindings, i64 i) {
      return for_type<T>(cusolver().cusolverDnSorgqr, cusolver().cusolverDnDorgqr)(
          solver.handle, m, n, k, a.of_item<T>(bindings, i), m, taus.of_item<T>(bindings, i),
          static_cast<T*>(solver.device), static_cast<int>(solver.device_bytes / sizeof(T)),
          info.of_item<int>(bindings, i));
    };
    emit(2, cusolver_call(name_, graphs(), count_, measure, queue));
  }

  void syevd() {
    const Spectrum job = site_.call.settings[0] != 0 ? Spectrum::vectors : Spectrum::values;
    const auto own = [job, a = a_, values = site_.results[1], n = n_](Item item) {
      return std::tuple(job, Triangle::lower, n, kType, item.in(a), n, kType, item.in(values),
                        kType);
    };
    emit(9, each(&Api::cusolverDnXsyevd_bufferSize, &Api::cusolverDnXsyevd, site_.results[2], own));
  }

  void gesvd() {
    const std::vector<Place> results = site_.results;
    const bool has_vectors = results.size() > 3;
    const char job = !has_vectors ? 'N' : site_.call.results[3].shape[0] == n_ ? 'S' : 'A';
    const auto own = [=, m = m_, n = n_](Item item) {
      const auto vectors = [&](int slot) { return has_vectors ? item.in(results[slot]) : nullptr; };
      return std::tuple(job, job, m, n, kType, item.in(results[0]), m, kType, item.in(results[1]),
                        kType, vectors(3), m, kType, vectors(4), n, kType);
    };
    emit(20, each(&Api::cusolverDnXgesvd_bufferSize, &Api::cusolverDnXgesvd, results[2], own));
  }

 private:
  static constexpr Element kType = sizeof(T) == 4 ? Element::float32 : Element::float64;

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
        [=](Solver& solver) {
          return std::apply(
              [&](auto... all) { return solver.measure(cusolver().*measure, all...); },
              own(Item{}));
        },
        [=](const Solver& solver, const Bindings& bindings, i64 number) {
          const Item item{&bindings, number};
          const auto call = [&](auto... all) {
            return solver.solve(cusolver().*solve, item.in<int>(info), all...);
          };
          return std::apply(call, own(item));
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
    site_.step.flops = flops * count_ * m_ * n_ * std::min(m_, n_);
    emit(std::move(call));
  }

  void emit(plan::LibraryCall call) {
    const bool waits = call.graphs == Graphs::none;
    if (waits)
      lowering_.note(fmt::format("{}: a call waits for the GPU, since cuSOLVER does", name_));
    site_.step.seconds = (waits ? kSpectrumSeconds : kFactorSeconds) * std::min(m_, n_) * count_;
    site_.step.action = std::move(call);
    lowering_.emit(std::move(site_.step));
  }

  CallSite site_;
  plan::Lowering& lowering_;
  const char* const name_;
  const Place a_;
  const int m_, n_, count_;
};

plan::Formula transposed(const plan::Formula& matrices) {
  std::vector<int> order(matrices.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-1], order.end()[-2]);
  return plan::permute(matrices, order);
}

template <class T>
void lower(plan::Task task, plan::Lowering& lowering) {
  const ir::Routine* routine = task.as<ir::Call>()->routine;
  if (routine == &routines::kTrsm) {
    // Its triangle is read where it lies, by rows or by columns.
    const bool by_columns = is_row_major(transposed(task.operands[1]));
    if (by_columns) task.operands[1] = transposed(task.operands[1]);
    return Factoriser<T>(task, lowering).trsm(!by_columns);
  }
  Factoriser<T> factoriser(task, lowering);
  if (routine == &routines::kPotrf) factoriser.potrf();
  if (routine == &routines::kGetrf) factoriser.getrf();
  if (routine == &routines::kGeqrf) factoriser.geqrf();
  if (routine == &routines::kOrgqr) factoriser.orgqr();
  if (routine == &routines::kSyevd) factoriser.syevd();
  if (routine == &routines::kGesvd) factoriser.gesvd();
}

}  // namespace

bool factorise_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* call = task.as<ir::Call>();
  if (!call || !routines::is_of_cusolver(*call->routine)) return false;
  call->operands[0].dtype == DType::float32 ? lower<float>(task, lowering)
                                            : lower<double>(task, lowering);
  return true;
}

}  // namespace matfuse::kernels
