// The process and the machine.
#pragma once

#include <string>
#include <string_view>

namespace matfuse {

std::string_view version();

// How many GPUs can be used. This starts CUDA; with no driver it is 0.
int gpu_count();

// The devices, the libraries found and the kernel cache, as text. This starts CUDA.
std::string system_report();

// Gives back the memory that matfuse keeps for reuse, and the workspace of programs that are gone.
// It may wait for the GPUs that have been used, but does not start CUDA.
void release_memory();

// Adds a folder in which to look for OpenBLAS, NVRTC and cuBLAS, such as a site-packages folder.
void add_library_root(const std::string& folder);

// Compiles a generated kernel for a target such as "sm_90", and returns the assembler's report of
// registers and spills. It needs NVRTC, but no GPU.
std::string compile_report(const std::string& source, std::string_view target);

// Sets what long calls do now and then on the calling thread, between CPU blocks or GPU launches.
// If it returns true, the call ends with ErrorKind::interrupted.
void set_interrupt_check(bool (*should_stop)());

}  // namespace matfuse
