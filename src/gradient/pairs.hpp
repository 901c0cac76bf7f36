// Values with an element for each pair of points, such as the costs that Sinkhorn's iterations
// read. A loop that totalled their cotangents would carry as many elements, so each of its steps
// goes on through them, to the points.
#pragma once

#include <functional>

#include "gradient/invariance.hpp"

namespace matfuse::gradient {

// The very large nodes that are made from far smaller ones, if only those that count are looked at.
// `order` has each node after its inputs.
NodeSet pairs_among(const ir::Nodes& order, const std::function<bool(const ir::Node&)>& counts);

}  // namespace matfuse::gradient
