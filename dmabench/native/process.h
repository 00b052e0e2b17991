// What a worker process needs that Python cannot do while it is blocked or crashing.
#pragma once

// Kills this process group when the other end of `pipe` closes, however its owner died.
void die_with_parent(int pipe);

// Prints the address of a segmentation fault, then passes the signal to the previous handler.
void report_fault_addresses();
