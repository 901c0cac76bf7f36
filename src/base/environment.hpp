// Environment variables. An empty one counts as not set, and one that is not understood is an
// error.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace matfuse {

std::string_view environment(const char* name);

// Nothing, unless all of the text is one.
std::optional<std::int64_t> whole_number(std::string_view text);

std::optional<int> number_setting(const char* name, int least, int most);

// A count of bytes, perhaps with a unit: 1G or 1GiB.
std::optional<std::int64_t> bytes_setting(const char* name);

// One of the words, or an empty one.
std::string_view word_setting(const char* name, std::initializer_list<std::string_view> words);

inline bool flag_setting(const char* name) { return word_setting(name, {"0", "1"}) == "1"; }

}  // namespace matfuse
