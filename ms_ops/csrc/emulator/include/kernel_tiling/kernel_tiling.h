// Kernels include this for their tiling struct, which the build has already declared.
#pragma once
