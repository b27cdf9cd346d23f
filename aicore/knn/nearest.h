// Each centre's nearest points, in order of distance and then of index. See common/neighbours.h for
// the work split.
//
// `NearestLists` is the `Lists` of that header. Once it has written, `squares_` holds the squared
// distances of the group's lists, `stride_` apart.
#pragma once

#if __CCE_AICORE__ == 200
#include "drawn_lists.h"
#else
#include "sorted_lists.h"
#endif
