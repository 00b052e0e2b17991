#include "arrays.h"

namespace nb = nanobind;

namespace {

// As in dlpack.h, major version 1.
struct Tensor {
  u8* data;
  i32 device_type, device_id, rank;
  u32 dtype;
  const i64 *shape, *strides;
  u64 byte_offset;
};

struct Exchange {
  u32 major, minor;
  void *previous, *allocate, *export_owned, *import_owned;
  int (*describe)(void* object, Tensor*);
};

}  // namespace

u64 address_of(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES)) throw nb::python_error();
  const auto address = reinterpret_cast<u64>(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

nb::object fingerprint(nb::capsule capsule, nb::handle array) {
  constexpr int MAX_RANK = 16;
  const auto& exchange = *static_cast<const Exchange*>(capsule.data());
  if (exchange.major != 1 || !exchange.describe) return nb::none();
  Tensor tensor;
  if (exchange.describe(array.ptr(), &tensor)) return PyErr_Clear(), nb::none();
  if (tensor.rank > MAX_RANK || (tensor.rank && !tensor.strides)) return nb::none();

  i64 key[3 + 2 * MAX_RANK] = {tensor.device_type, tensor.device_id, tensor.dtype};
  for (int k = 0; k < tensor.rank; ++k)
    key[3 + 2 * k] = tensor.shape[k], key[4 + 2 * k] = tensor.strides[k];
  return nb::make_tuple(reinterpret_cast<u64>(tensor.data) + tensor.byte_offset,
                        nb::bytes(key, (3 + 2 * tensor.rank) * sizeof(i64)));
}
