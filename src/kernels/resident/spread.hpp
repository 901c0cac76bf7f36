// How a block's threads share a job.
#pragma once

#include "kernels/resident/jobs.hpp"

namespace matfuse::kernels::resident {

// The job as a pass that is cut along `cut_axis`, or whole if that is -1.
Pass spread(const Job& job, int cut_axis, const Program& program);

// Makes the rows of the largest matrix the streamed axis, or returns false if they cannot be.
bool stream_largest_matrix(const Jobs& jobs, int round_words, Program& program);

}  // namespace matfuse::kernels::resident
