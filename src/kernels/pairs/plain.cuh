// Pairs on the ordinary cores of any GPU, in any type. A block owns some rows and takes tiles of
// columns through shared memory; sixteen threads share each few rows.
#pragma once

#include "kernels/pairs/folder.cuh"

namespace matfuse::device {
namespace pairs {

constexpr int kPlainThreads = 256, kPlainLanes = 16;

template <class P, int kColumns, int kWidth>
struct PlainLayout : Interleaved<P::kRows, kColumns, kPlainLanes, kWidth> {
  static MATFUSE_INLINE int row(int r) { return threadIdx.x / kPlainLanes * P::kRows + r; }
};

// Some lines of an operand, a few steps deep, with a plane for each of its functor's results.
template <class T, int kPlanes, int kDepth, int kLines>
struct Panel {
  alignas(16) T values[kPlanes][kDepth][kLines + 4];  // padded, so that a column spans the banks

  // `operand` is over [..., line, k]. A warp takes a run along whichever is contiguous.
  template <bool kAlongDepth, class P, class Operand>
  MATFUSE_INLINE void fill(const Operand& operand, const Matrix<P>& matrix, int first_line,
                           int lines, int first_k, int depth) {
    constexpr int kRun = !kAlongDepth ? 1 : kDepth < 8 ? kDepth : 8;
#pragma unroll 4
    for (int at = threadIdx.x; at < kDepth * kLines; at += kPlainThreads) {
      const int line = at / kRun % kLines, k = at / (kRun * kLines) * kRun + at % kRun;
      const auto results = operand.template compute<1>(
          matrix.index(operand, min(first_line + line, lines - 1), min(first_k + k, depth - 1)));
      for_each_of<decltype(results)::kSize>(
          [&](auto n) { values[n.kValue][k][line] = get<n.kValue>(results)[0]; });
    }
  }

  template <class Layout>
  MATFUSE_INLINE auto rows(int plane, int k) const {
    return load_vector<Layout::kRows>(&values[plane][k][Layout::row(0)]);
  }

  template <class Layout>
  MATFUSE_INLINE auto columns(int plane, int k) const {
    constexpr int V = Layout::kWidth;
    Vec<T, Layout::kColumns> all;
#pragma unroll
    for (int c = 0; c < Layout::kColumns; c += V) {
      const auto some = load_vector<V>(&values[plane][k][Layout::column(c)]);
#pragma unroll
      for (int v = 0; v < V; ++v) all[c + v] = some[v];
    }
    return all;
  }
};

template <class P>
class PlainStream {
  using T = typename P::Number;
  static constexpr bool kMultiplies = P::kScores > 0 || P::kSlab > 0;
  static constexpr int kSumColumns = P::kSlab > 0 ? P::kSlab / kPlainLanes : 2;
  using Layout = PlainLayout<P, P::kTileColumns / kPlainLanes, kMultiplies ? 4 : 1>;
  using SumsLayout = PlainLayout < P, kSumColumns, kSumColumns<4 ? 2 : 4>;
  using Pairs = typename Folder<P, Layout>::Pairs;
  using Sums = Tile<T, P::kRows, kSumColumns>;

  struct Shared {
    alignas(16) Column<P> columns[P::kTileColumns];
    Panel<T, P::kLeftPlanes, P::kDepth, P::kBlockRows> left[P::kScores > 1 ? 2 : 1];
    union {
      Panel<T, P::kRightPlanes, P::kDepth, P::kTileColumns> right;
      Panel<T, 1, (P::kSlab > 0 ? P::kTileColumns : 1), P::kSlab> values;
    };
    Panel<T, 1, (P::kSlab > 0 ? P::kTileColumns : 1), P::kBlockRows> weights;
  };
  static_assert(sizeof(Shared) <= P::kSharedBytes && P::kTileColumns <= kPlainThreads);

 public:
  MATFUSE_INLINE PlainStream(const P& p, const Share<P>& share)
      : p_(p), share_(share), matrix_(p, share.number) {}

  MATFUSE_INLINE void run() {
    Folder<P, Layout> folder(p_, matrix_, share_.first_row());
    Sums sums = {};
    Column<P> next = column_of(share_.begin);
#pragma unroll 1
    for (int tile = share_.begin; tile < share_.end; ++tile) {
      typename Folder<P, Layout>::Inputs in;
      in.first = tile * P::kTileColumns, in.columns = shared().columns;
      in.scores[0] = in.scores[1] = {};
      __syncthreads();
      if (threadIdx.x < P::kTileColumns) shared().columns[threadIdx.x] = next;
      next = column_of(tile + 1);
      if constexpr (P::kScores == 0) __syncthreads();
      if constexpr (P::kScores > 0) {
        in.scores[0] = score<0, typename P::Join0>(p_.left0, p_.right0, p_.term0, tile);
      }
      if constexpr (P::kScores > 1) {
        in.scores[1] = score<1, typename P::Join1>(p_.left1, p_.right1, p_.term1, tile);
      }
      Pairs weights;
      folder.take(in, weights, sums);
      if constexpr (P::kSlab > 0) multiply(weights, in.first, sums);
    }
    folder.template leave<SumsLayout>(share_, sums);
  }

 private:
  static MATFUSE_INLINE Shared& shared() { return dynamic_shared<Shared>(); }

  MATFUSE_INLINE Column<P> column_of(int tile) const {
    return Column<P>::at(p_, matrix_, tile * P::kTileColumns + threadIdx.x % P::kTileColumns);
  }

  // The terms are added in the order of k, so a score has the same bits in every stream.
  template <int kScore, class Join, class Left, class Right, class Term>
  MATFUSE_INLINE Pairs score(const Left& left, const Right& right, const Term& term,
                             int tile) const {
    constexpr int kLeft = ResultsOf<Left>::kSize;
    constexpr int kRight = ResultsOf<Right>::kSize;
    const int depth = int(p_.depths[kScore]);
    auto& rows = shared().left[kScore];
    auto& columns = shared().right;
    Pairs scores;
    Pairs::each([&](int r, int c) { scores(r, c) = Join::identity(); });
#pragma unroll 1
    for (int first = 0; first < depth; first += P::kDepth) {
      if (first > 0 || kScore > 0) __syncthreads();
      if (depth > P::kDepth || tile == share_.begin) {
        rows.template fill<(P::kAlongDepth >> 2 * kScore & 1) != 0>(
            left, matrix_, share_.first_row(), int(p_.rows.size), first, depth);
      }
      columns.template fill<(P::kAlongDepth >> 2 * kScore & 2) != 0>(
          right, matrix_, tile * P::kTileColumns, int(p_.columns), first, depth);
      __syncthreads();
      const int count = min(depth - first, P::kDepth);
#pragma unroll P::kUnrolled
      for (int k = 0; k < count; ++k) {
        const auto a = vector_of<kLeft>([&](int n) { return rows.template rows<Layout>(n, k); });
        const auto b =
            vector_of<kRight>([&](int n) { return columns.template columns<Layout>(n, k); });
        Pairs::each([&](int r, int c) {
          const auto factors = call_with<kLeft + kRight>(
              [&](const auto&... values) { return term.template compute<1>({}, values...); },
              [&](auto n) -> Vec<T, 1> {
                if constexpr (n.kValue < kLeft)
                  return {a[n.kValue][r]};
                else
                  return {b[n.kValue - kLeft][c]};
              });
          if constexpr (requires { &Join::beats; }) {
            scores(r, c) = combined<Join>(scores(r, c), get<0>(factors)[0]);
          } else {
            scores(r, c) = multiply_add(get<0>(factors)[0], get<1>(factors)[0], scores(r, c));
          }
        });
      }
    }
    return scores;
  }

  MATFUSE_INLINE void multiply(const Pairs& weights, int first, Sums& sums) const {
    if constexpr (P::kScores > 0) __syncthreads();
#pragma unroll
    for (int c = 0; c < Layout::kColumns; ++c) {
      store_vector(&shared().weights.values[0][Layout::column(c)][Layout::row(0)],
                   vector_of<P::kRows>([&](int r) { return weights(r, c); }));
    }
    shared().values.template fill<(P::kAlongDepth & 16) != 0>(
        p_.values, matrix_, share_.slab * P::kSlab, int(p_.width), first, int(p_.columns));
    __syncthreads();

    Sums recent = {};
    const int count = min(int(p_.columns) - first, P::kTileColumns);
#pragma unroll 4
    for (int j = 0; j < count; ++j) {
      const auto a = shared().weights.template rows<Layout>(0, j);
      const auto b = shared().values.template columns<SumsLayout>(0, j);
      Sums::each([&](int r, int c) {
        if constexpr (P::kIsBanded) {  // the zeros of a triangle add no term, even against Inf
          const int diagonal = first + j - share_.first_row() - Layout::row(r);
          if (diagonal < int(p_.product_band[0]) || diagonal > int(p_.product_band[1])) return;
        }
        recent(r, c) = multiply_add(a[r], b[c], recent(r, c));
      });
    }
    Sums::each([&](int r, int c) { sums(r, c) = scalar::add(sums(r, c), recent(r, c)); });
  }

  const P& p_;
  const Share<P> share_;
  const Matrix<P> matrix_;
};

}  // namespace pairs

template <class P>
__device__ void plain_pairs(const P& p) {
  if (!pairs::has_work(p)) return;
  for (int item = blockIdx.x; item < p.items; item += gridDim.x) {
    const pairs::Share<P> share(p, item);
    const i64 first = share.flat_row(p, share.first_row());
    const int rows = min(int(p.rows.size) - share.first_row(), P::kBlockRows);
    if constexpr (P::kHeedsDoubts) {
      if (!__syncthreads_or(threadIdx.x < rows && pairs::has_work(p, first + threadIdx.x)))
        continue;
    }
    pairs::PlainStream<P>(p, share).run();
  }
}

}  // namespace matfuse::device
