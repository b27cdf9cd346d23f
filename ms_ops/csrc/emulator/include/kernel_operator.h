// The Ascend C kernel API, for the CPU. Every call forwards to the emulator's runtime, which does
// the work and the checks, so these headers stay small and a kernel compiles quickly.
#pragma once

#include "emulator/copy.h"
#include "emulator/language.h"
#include "emulator/operators.h"
#include "emulator/pipe.h"
#include "emulator/scalar.h"
#include "emulator/tensor.h"
#include "emulator/vector_arithmetic.h"
#include "emulator/vector_rearrange.h"
#include "emulator/vector_reduce.h"
#include "emulator/vector_sort.h"
