// Crash reports and clean-up for a worker process. They are in C++ because Python cannot run while
// it is blocked or crashing.
#pragma once

// Kills this process group when the other end of `pipe` closes, however its owner died.
void die_with_parent(int pipe);

// On a fatal signal, prints a memory fault's address and writes the native stack to `stack_file`,
// then passes the signal to the previous handler. On `stack_signal`, which must have a handler
// already, it calls that one, writes the native stack too, and lets the process go on.
void report_stacks(int stack_file, int stack_signal);
