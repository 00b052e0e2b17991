// A fast reader for a trace's cells that are plain numbers. dmabench/verify/cells.py reads the
// rest.
#pragma once
#include <nanobind/nanobind.h>

// Sets entry[places[k]] from each cells[k] that is an integer, or one in plain decimal or 0x hex,
// and returns each k that is neither that nor empty. A place of None is passed over, and a negative
// one is always returned unless its cell is empty.
nanobind::list read_plain_cells(nanobind::list entry, nanobind::list cells, nanobind::list places);
