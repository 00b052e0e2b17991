// Reads arrays through the buffer protocol and DLPack; see arrays.h.
#include "arrays.h"

#include <dlpack/dlpack.h>

namespace nb = nanobind;

u64 address_of(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES)) throw nb::python_error();
  const auto address = reinterpret_cast<u64>(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

nb::object fingerprint(nb::capsule capsule, nb::handle array) {
  constexpr int MAX_RANK = 16;
  const auto& exchange = *static_cast<const DLPackExchangeAPI*>(capsule.data());
  if (exchange.header.version.major != DLPACK_MAJOR_VERSION) return nb::none();
  const auto describe = exchange.dltensor_from_py_object_no_sync;
  if (!describe) return nb::none();
  DLTensor tensor;
  if (describe(array.ptr(), &tensor)) return PyErr_Clear(), nb::none();
  if (tensor.ndim > MAX_RANK || (tensor.ndim && !tensor.strides)) return nb::none();

  const i64 dtype = tensor.dtype.code | tensor.dtype.bits << 8 | i64(tensor.dtype.lanes) << 16;
  i64 key[3 + 2 * MAX_RANK] = {tensor.device.device_type, tensor.device.device_id, dtype};
  for (int k = 0; k < tensor.ndim; ++k)
    key[3 + 2 * k] = tensor.shape[k], key[4 + 2 * k] = tensor.strides[k];
  return nb::make_tuple(reinterpret_cast<u64>(tensor.data) + tensor.byte_offset,
                        nb::bytes(key, (3 + 2 * tensor.ndim) * sizeof(i64)));
}
