// A forked child has only the thread that forked, so it must never wait for what another began.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

namespace matfuse {

// Locks the one mutex that fork() waits for, so a child never finds it held, or finds what it
// guards half changed. It is for look-ups in small tables: nothing done under it may block.
std::unique_lock<std::mutex> lock_tables();

// Delays fork(), whose child would inherit the dynamic loader's lists half changed.
struct UsingLoader {
  UsingLoader();
  ~UsingLoader();
  UsingLoader(const UsingLoader&) = delete;
  UsingLoader& operator=(const UsingLoader&) = delete;
};

// Stands in for a static variable whose initialiser is slow, as a child would wait for that
// forever.
class Once {
 protected:
  void make(const std::function<const void*()>& load);

  std::atomic<const void*> value_ = nullptr;

 private:
  std::atomic<int> busy_process_ = 0;
};

template <class T>
class LoadedOnce : Once {
 public:
  // What `load` gave the first time that it did not throw. It is null in a child that was forked
  // during the load, since a library that is half started can be neither used nor started again.
  const T* get(const T* (*load)()) {
    if (!value_) make(load);
    return if_loaded();
  }

  const T* if_loaded() const { return static_cast<const T*>(value_.load()); }
};

}  // namespace matfuse
