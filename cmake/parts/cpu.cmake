# The CPU's loops over data. Nothing reads floating-point exception flags, and saying so lets
# comparisons and rounding vectorise; it changes no value.
file(GLOB cpu_loops CONFIGURE_DEPENDS src/blocks/*.cpp src/kernels/*/cpu/*loops.cpp)
list(FILTER cpu_loops EXCLUDE REGEX "/(box|compiled|packing|routine|vector_math)\\.cpp$")
set_property(SOURCE ${cpu_loops} APPEND PROPERTY COMPILE_OPTIONS
             -O2 -ftree-vectorize -fpeel-loops -fopenmp-simd -fno-trapping-math)
if(MATFUSE_SANITIZE MATCHES undefined)  # these are the ones that meet callers' arrays
  set_property(SOURCE ${cpu_loops} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=alignment)
endif()
# A product's sums may use multiply-adds.
set_property(SOURCE src/kernels/matmul/cpu/tile_loops.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
