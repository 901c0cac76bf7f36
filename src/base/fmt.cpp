// fmt's own functions, compiled once from its headers. Packages of fmt have no static library, and
// compiling it into every file that formats would double the build's time.
#define FMT_HEADER_ONLY
#define FMT_API __attribute__((used))
#include <fmt/format.h>
