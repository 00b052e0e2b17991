// Crash reports and clean-up for a worker process. They are in C++ because Python cannot run while
// it is blocked or crashing.
#pragma once

// Kills this process group when the other end of `pipe` closes, however its owner died.
void die_with_parent(int pipe);

// On a fatal signal, prints a memory fault's address and writes the native stack to `stack_file`,
// then passes the signal to the previous handler.
void report_crashes(int stack_file);
