// The vendor's umbrella header for tiling code.
#pragma once

#include "../register/tilingdata_base.h"
#include "platform/platform_ascendc.h"

// Host files often open this namespace, which holds the tiling of the high-level calls.
namespace AscendC {}
