// Part of kernel_operator.h that kernels also include by name.
#pragma once

#include "kernel_operator.h"
