// TEMPORARY
#pragma once
#include <cstdlib>
#include <cstdint>
inline int64_t knob(const char *name, int64_t fallback) { const char *text = getenv(name); return text && *text ? atoll(text) : fallback; }
