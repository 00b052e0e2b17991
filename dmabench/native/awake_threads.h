// Tells which of this process's threads may still do something by themselves.
#pragma once
#include <vector>

// The ids of all the threads but those that wait, with no timeout, for another of them.
std::vector<int> awake_threads();
