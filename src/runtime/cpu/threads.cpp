#include "runtime/cpu/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

#include "base/check.hpp"
#include "runtime/cpu/processors.hpp"

namespace matfuse::runtime::cpu {
namespace {

constexpr double kNanosecondsPerThread = 25e3;
constexpr double kNanosecondsPerClaim = 10e3;

// Waking a sleeping thread costs tens of microseconds, so one spins over the gap between two steps.
constexpr auto kSpinTime = std::chrono::microseconds(200);

template <class Condition>
bool spin_until(Condition is_met) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int turn = 0; turn < 64; ++turn) {
      if (is_met()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// This thread's part in a job that has several seats.
thread_local Pieces* shared_work = nullptr;

// Serves one job at a time. It is never destroyed, so exit has no threads to wait for.
class Pool {
 public:
  static Pool& instance();

  bool try_open(Job& job, int helpers);
  void close(const std::function<void()>& now_and_then);

 private:
  void hire(int helpers);
  void serve(int seat);

  // A forked child has none of the threads, so it abandons the pool for a new one.
  static inline std::atomic<Pool*> current = nullptr;
  static inline const int registered = pthread_atfork(nullptr, nullptr, [] { current = nullptr; });

  std::atomic<bool> taken_ = false;
  int hired_ = 0;
  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable emptied_;
  alignas(64) std::atomic<unsigned> openings_ = 0;
  std::atomic<Job*> job_ = nullptr;
  std::fenv_t rounding_ = {};  // the caller's, or results would depend on who takes which piece
  alignas(64) std::atomic<int> inside_ = 0;
};

}  // namespace

// Each seat starts on its own share, so a thread meets the same memory at each step of a loop.
// It then takes from the other shares, so a thread that is late or absent holds nothing up.
class Job {
 public:
  struct alignas(64) Share {
    std::atomic<i64> next;
    i64 end;
  };

  Job(i64 count, i64 batch, int seats, const std::function<void(Pieces&)>& work)
      : shares(seats), batch(batch), work_(work) {
    for (int seat = 0; seat < seats; ++seat) {
      shares[seat].next = count * seat / seats;
      shares[seat].end = count * (seat + 1) / seats;
    }
  }

  int seats() const { return static_cast<int>(shares.size()); }

  void take_part(int seat) noexcept {
    Pieces pieces(*this, seat);
    if (seats() > 1) shared_work = &pieces;
    attempt([&] { work_(pieces); });
    if (seats() > 1) shared_work = nullptr;
  }

  // While another caller has the pool, this one works alone, and asks again at each claim.
  void seek_help() {
    if (pool_ || seats() == 1) return;
    if (Pool& pool = Pool::instance(); pool.try_open(*this, seats() - 1)) pool_ = &pool;
  }

  // Only the caller hears of an interrupt, and a helper's last piece may have hours to go.
  void finish() {
    const auto listen = [this] {
      if (!failed) attempt(poll_interrupt);
    };
    if (pool_) pool_->close(listen);
    if (error_) std::rethrow_exception(error_);
  }

  std::vector<Share> shares;
  const i64 batch;
  std::atomic<bool> failed = false;

 private:
  template <class Action>
  void attempt(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) error_ = std::current_exception();
    }
  }

  const std::function<void(Pieces&)>& work_;
  std::exception_ptr error_;
  Pool* pool_ = nullptr;
};

Pool& Pool::instance() {
  Pool* pool = current;
  if (pool) return *pool;
  auto fresh = std::make_unique<Pool>();
  return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
}

bool Pool::try_open(Job& job, int helpers) {
  if (taken_.exchange(true)) return false;
  std::fegetenv(&rounding_);
  job_ = &job;
  {
    const std::lock_guard lock(mutex_);
    ++openings_;
  }
  opened_.notify_all();
  if (hired_ < helpers) hire(helpers);
  return true;
}

void Pool::close(const std::function<void()>& now_and_then) {
  constexpr auto kNap = std::chrono::milliseconds(20);
  job_ = nullptr;
  const auto is_empty = [&] { return inside_ == 0; };
  for (bool has_emptied = spin_until(is_empty); !has_emptied;) {
    now_and_then();
    std::unique_lock lock(mutex_);
    has_emptied = emptied_.wait_for(lock, kNap, is_empty);
  }
  taken_ = false;
}

void Pool::hire(int helpers) {
  // New threads inherit this mask, which leaves signals to the host's own threads.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  try {
    const cpu_set_t processors = allowed_processors();
    for (; hired_ < helpers; ++hired_) {
      std::thread helper(&Pool::serve, this, hired_ + 1);
      pthread_setname_np(helper.native_handle(), "matfuse");
      pthread_setaffinity_np(helper.native_handle(), sizeof processors, &processors);
      helper.detach();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Pool::serve(int seat) {
  for (;;) {
    const unsigned seen = openings_;
    // Entering before looking means that `close` either hides the job or waits for this thread.
    ++inside_;
    if (Job* job = job_; job && seat < job->seats()) {
      std::fesetenv(&rounding_);
      job->take_part(seat);
    }
    if (--inside_ == 0) {
      const std::lock_guard lock(mutex_);
      emptied_.notify_one();
    }
    const auto has_news = [&] { return openings_ != seen; };
    if (!spin_until(has_news)) {
      std::unique_lock lock(mutex_);
      opened_.wait(lock, has_news);
    }
  }
}

void Pieces::checkpoint() {
  if (shared_work && shared_work != this) return shared_work->checkpoint();
  // The job keeps only its first exception, so this one just unwinds the thread.
  if (job_.failed) throw std::exception();
  if (seat_ != 0) return;
  job_.seek_help();
  poll_interrupt();
}

bool Pieces::claim() {
  for (; shares_done_ < job_.seats(); ++shares_done_) {
    Job::Share& share = job_.shares[(seat_ + shares_done_) % job_.seats()];
    if (share.next >= share.end) continue;
    next_ = share.next.fetch_add(job_.batch);
    end_ = std::min(next_ + job_.batch, share.end);
    if (next_ >= end_) continue;
    checkpoint();
    return true;
  }
  return false;
}

int threads_for(double nanoseconds) {
  return static_cast<int>(
      std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, thread_count()));
}

void in_parallel(i64 count, double nanoseconds, const std::function<void(Pieces&)>& work,
                 int max_threads) {
  const i64 seats =
      std::min<i64>({count, threads_for(count * nanoseconds), shared_work ? 1 : max_threads});
  if (seats == 0) return;
  const auto batch = static_cast<i64>(1 + kNanosecondsPerClaim / (nanoseconds + 1));
  Job job(count, batch, static_cast<int>(seats), work);
  job.take_part(0);
  job.finish();
}

}  // namespace matfuse::runtime::cpu
