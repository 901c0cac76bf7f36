// What the commands share: reading, computing and writing, each with its progress and its time.
#pragma once

#include <functional>
#include <span>

#include "base/check.hpp"
#include "base/shape.hpp"
#include "request.hpp"

namespace matfuse::cli {

void say(std::string_view message);  // on standard error
void print(std::string_view text);

// Runs `work`, and returns the milliseconds that it took.
double stage(const Request& request, const std::string& title, const std::function<void()>& work);

// The stage in which `read` reads that file.
void read_file(const Request& request, const std::string& path,
               const std::function<void(const io::ReadOptions&)>& read);

// Says what was skipped in it. `name` is that of its array, if it has one.
io::Loaded read_array(const Request& request, const std::string& path, std::string_view name = {});

// The same for several, of which only one may be standard input.
std::vector<io::Loaded> read_arrays(const Request& request, const std::vector<std::string>& paths,
                                    std::span<const std::string_view> names = {});

// Traces a function of arrays like `inputs`.
Program trace(const std::function<Expr(const Exprs&)>& function, std::span<const ArraySpec> inputs,
              const Options& options);
Program trace(const std::function<Expr(const Exprs&)>& function, std::span<const Array> inputs,
              const Options& options);

// Refuses a result that is larger than memory.
Array run(const Program& program, std::span<const Array> inputs);

void write_result(const Request& request, const Array& result);

// The largest magnitude in an array that has no gaps, which is NaN if any element is.
double largest_magnitude(const Array& array);

}  // namespace matfuse::cli
