#pragma once

#define MS_OPS_EXPORT extern "C" __attribute__((visibility("default")))
