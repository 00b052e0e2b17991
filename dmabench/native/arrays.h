// Reads a Python array's address and layout. Doing that through the array's Python attributes takes
// longer than a kernel launch.
#pragma once
#include <nanobind/nanobind.h>

#include "portable.h"

// For an object with the buffer protocol.
u64 address_of(nanobind::handle array);

// Through a library's table of DLPack exchange functions: the array's address, and bytes that
// differ wherever its device, dtype, shape or strides do. None if the table cannot tell.
nanobind::object fingerprint(nanobind::capsule exchange, nanobind::handle array);

// The fields of the tensor in a DLPack capsule, by name. Its memory lasts as long as the capsule.
nanobind::dict read_dlpack(nanobind::capsule exported);
