// Reads a Python array's address and layout. Doing that through the array's Python attributes takes
// longer than a kernel launch.
#pragma once
#include <nanobind/nanobind.h>

#include "portable.h"

// For an object with the buffer protocol.
u64 address_of(nanobind::handle array);

// A PyTorch tensor's address, and bytes that differ wherever its device, dtype, shape or strides
// do. `exchange` is its table of DLPack exchange functions. None if that cannot describe it, or if
// it is empty, requires a gradient, is a lazy negation, or lies outside its storage.
nanobind::object fingerprint(nanobind::capsule exchange, nanobind::handle given);

// The addresses of a list of tensors, and what `known` has for their fingerprints, as two tuples.
// None if any has no fingerprint, or one that is not there.
nanobind::object look_up_all(nanobind::capsule exchange, nanobind::dict known,
                             nanobind::list tensors);

// The fields of the tensor in a DLPack capsule, by name. Its memory lasts as long as the capsule.
nanobind::dict read_dlpack(nanobind::capsule exported);
