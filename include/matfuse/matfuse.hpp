// Everything a C++ user needs. It builds with a plain compiler: no nvcc, no CUDA headers.
#pragma once

#include "matfuse/array.hpp"
#include "matfuse/dtype.hpp"
#include "matfuse/error.hpp"
#include "matfuse/expr.hpp"
#include "matfuse/fuse.hpp"
#include "matfuse/gradients.hpp"
#include "matfuse/library.hpp"
#include "matfuse/linalg.hpp"
#include "matfuse/ops.hpp"
#include "matfuse/pipelines.hpp"
#include "matfuse/program.hpp"
#include "matfuse/random.hpp"
#include "matfuse/scatter.hpp"
#include "matfuse/sorting.hpp"
#include "matfuse/system.hpp"
