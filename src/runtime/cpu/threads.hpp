// Shares numbered pieces of work among a pool of threads, which starts when first needed.
#pragma once

#include <functional>

#include "base/shape.hpp"

namespace matfuse::runtime::cpu {

// The cores that this process may use, or MATFUSE_THREADS.
int thread_count();

// How many threads repay their waking, for work that would take one of them this long.
int threads_for(double nanoseconds);

class Job;

// The pieces that fall to one thread, as a range.
class Pieces {
 public:
  Pieces(Job& job, int seat) : job_(job), seat_(seat) {}

  struct End {};
  struct Iterator {
    Pieces* pieces;
    i64 operator*() const { return pieces->next_; }
    void operator++() { ++pieces->next_; }
    bool operator!=(End) const { return pieces->next_ < pieces->end_ || pieces->claim(); }
  };
  Iterator begin() { return {this}; }
  End end() { return {}; }

  // No two threads of a job have the same. It is less than the count of pieces and of threads.
  int seat() const { return seat_; }

  // Throws on an interrupt, or if another thread has failed. A long piece calls it now and then.
  void checkpoint();

 private:
  bool claim();

  Job& job_;
  int seat_;
  int shares_done_ = 0;
  i64 next_ = 0;
  i64 end_ = 0;
};

// Runs `work` on this thread and perhaps others, which between them get pieces 0 to count - 1, each
// estimated at `nanoseconds`. Which thread gets which is not repeatable, so no result may depend on
// it. An exception from any thread, or an interrupt, is thrown here once they have all stopped.
// A piece of work that several threads share may call it again, and then does that work alone.
void in_parallel(i64 count, double nanoseconds, const std::function<void(Pieces&)>& work,
                 int max_threads = thread_count());

}  // namespace matfuse::runtime::cpu
