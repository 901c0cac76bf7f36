#include "runtime/cpu/processors.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/environment.hpp"
#include "runtime/shared_library.hpp"

namespace matfuse::runtime::cpu {
namespace {

bool asks_openmp_to_bind() {
  constexpr const char* kNames[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                    "KMP_AFFINITY"};
  return std::any_of(std::begin(kNames), std::end(kNames),
                     [](const char* name) { return !environment(name).empty(); });
}

// A runtime that has bound the main thread is all that remembers where the process could run.
void add_openmp_places(const SharedLibrary& library, cpu_set_t& set) {
  const auto places = reinterpret_cast<int (*)()>(library.find("omp_get_num_places"));
  const auto size_of = reinterpret_cast<int (*)(int)>(library.find("omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(library.find("omp_get_place_proc_ids"));
  if (!places || !size_of || !list) return;
  for (int place = 0; place < places(); ++place) {
    std::vector<int> processors(size_of(place));
    list(place, processors.data());
    for (const int processor : processors) CPU_SET(processor, &set);
  }
}

}  // namespace

cpu_set_t allowed_processors() {
  cpu_set_t allowed = {};
  for (const pid_t thread : {pid_t{0}, getpid()}) {
    cpu_set_t own;
    // It fails only on a machine with more processors than a set holds.
    if (sched_getaffinity(thread, sizeof own, &own) != 0) std::memset(&own, 0xff, sizeof own);
    CPU_OR(&allowed, &allowed, &own);
  }
  if (!asks_openmp_to_bind()) return allowed;
  // Wheels bring their own copies, under names such as libgomp-a34b3233.so.1.
  for (const std::string& path : SharedLibrary::loaded_paths()) {
    if (path.find("omp", path.rfind('/')) == std::string::npos) continue;
    if (const auto library = SharedLibrary::if_loaded(path)) add_openmp_places(*library, allowed);
  }
  return allowed;
}

}  // namespace matfuse::runtime::cpu
