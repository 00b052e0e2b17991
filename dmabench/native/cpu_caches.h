// Takes host memory out of the processors' caches.
#pragma once
#include "portable.h"

// Does nothing on a processor other than x86-64 or AArch64.
void evict_from_cpu_caches(u64 address, i64 bytes);
