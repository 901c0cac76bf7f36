// Which teams have room for an item, and how long each should take.
#pragma once

#include <optional>

#include "kernels/items/team.hpp"

namespace matfuse::kernels::items {

// The quickest team, if any has room.
std::optional<Team> best_team(const Group& group, int most_lanes, const plan::Target& target);

}  // namespace matfuse::kernels::items
