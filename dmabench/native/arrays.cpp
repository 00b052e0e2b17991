// Reads arrays through the buffer protocol and DLPack; see arrays.h.
#include "arrays.h"

#include <dlpack/dlpack.h>

#include <string_view>

namespace nb = nanobind;

namespace {

nb::tuple tuple_of(const int64_t* numbers, int count) {
  nb::list list;
  for (int k = 0; k < count; ++k) list.append(numbers[k]);
  return nb::tuple(list);
}

nb::dict fields_of(const DLTensor& tensor, u64 flags) {
  nb::dict fields;
  fields["address"] = reinterpret_cast<u64>(tensor.data) + tensor.byte_offset;
  fields["shape"] = tuple_of(tensor.shape, tensor.ndim);
  fields["strides"] = tuple_of(tensor.strides, tensor.strides ? tensor.ndim : 0);
  fields["type_code"] = tensor.dtype.code;
  fields["bits"] = tensor.dtype.bits;
  fields["lanes"] = tensor.dtype.lanes;
  fields["is_read_only"] = bool(flags & DLPACK_FLAG_BITMASK_READ_ONLY);
  fields["is_copied"] = bool(flags & DLPACK_FLAG_BITMASK_IS_COPIED);
  return fields;
}

PyObject* interned(const char* name) { return PyUnicode_InternFromString(name); }

nb::object result_of(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

nb::object call_method(nb::handle object, PyObject* name) {
  return result_of(PyObject_CallMethodNoArgs(object.ptr(), name));
}

bool is_more_than_bytes(nb::handle given) {
  static PyObject *requires_grad = interned("requires_grad"), *is_neg = interned("is_neg");
  return result_of(PyObject_GetAttr(given.ptr(), requires_grad)).is(Py_True) ||
         call_method(given, is_neg).is(Py_True);
}

// Whether it has elements, and its storage holds them all. PyTorch has no negative strides.
bool is_stored(nb::handle given, const DLTensor& tensor, u64 address) {
  static PyObject *offset = interned("storage_offset"), *storage = interned("untyped_storage"),
                  *nbytes = interned("nbytes");
  i64 span = 1;
  for (int k = 0; k < tensor.ndim; ++k) {
    if (!tensor.shape[k]) return false;
    span += (tensor.shape[k] - 1) * tensor.strides[k];
  }
  const u64 itemsize = (tensor.dtype.bits * tensor.dtype.lanes + 7) / 8;
  const u64 first = nb::cast<u64>(call_method(given, offset));
  const u64 stored_bytes = nb::cast<u64>(call_method(call_method(given, storage), nbytes));
  return address > first * itemsize && (first + span) * itemsize <= stored_bytes;
}

// A tensor's address, and what `fingerprint` says of the rest of it.
struct Print {
  static constexpr int MAX_RANK = 16;

  u64 address;
  i64 words[3 + 2 * MAX_RANK];
  int rank;

  nb::bytes key() const { return nb::bytes(words, (3 + 2 * rank) * sizeof(i64)); }
};

bool take_print(nb::capsule capsule, nb::handle given, Print& print) {
  const auto& exchange = *static_cast<const DLPackExchangeAPI*>(capsule.data());
  if (exchange.header.version.major != DLPACK_MAJOR_VERSION) return false;
  const auto describe = exchange.dltensor_from_py_object_no_sync;
  if (!describe || is_more_than_bytes(given)) return false;
  DLTensor tensor;
  if (describe(given.ptr(), &tensor)) return PyErr_Clear(), false;
  if (tensor.ndim > Print::MAX_RANK || (tensor.ndim && !tensor.strides)) return false;
  print.address = reinterpret_cast<u64>(tensor.data) + tensor.byte_offset;
  if (!is_stored(given, tensor, print.address)) return false;

  print.rank = tensor.ndim;
  print.words[0] = tensor.device.device_type, print.words[1] = tensor.device.device_id;
  print.words[2] = tensor.dtype.code | tensor.dtype.bits << 8 | i64(tensor.dtype.lanes) << 16;
  for (int k = 0; k < tensor.ndim; ++k)
    print.words[3 + 2 * k] = tensor.shape[k], print.words[4 + 2 * k] = tensor.strides[k];
  return true;
}

}  // namespace

u64 address_of(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES)) throw nb::python_error();
  const auto address = reinterpret_cast<u64>(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

nb::object fingerprint(nb::capsule exchange, nb::handle given) {
  Print print;
  if (!take_print(exchange, given, print)) return nb::none();
  return nb::make_tuple(print.address, print.key());
}

nb::object look_up_all(nb::capsule exchange, nb::dict known, nb::list tensors) {
  nb::list addresses, values;
  for (nb::handle given : tensors) {
    Print print;
    if (!take_print(exchange, given, print)) return nb::none();
    PyObject* value = PyDict_GetItem(known.ptr(), print.key().ptr());
    if (!value) return nb::none();
    values.append(nb::handle(value));
    addresses.append(print.address);
  }
  return nb::make_tuple(nb::tuple(addresses), nb::tuple(values));
}

nb::dict read_dlpack(nb::capsule exported) {
  const std::string_view name = exported.name() ? exported.name() : "";
  if (name == "dltensor")
    return fields_of(static_cast<DLManagedTensor*>(exported.data())->dl_tensor, 0);
  if (name != "dltensor_versioned")
    throw nb::type_error("__dlpack__ gave no unused DLPack capsule");
  const auto& managed = *static_cast<DLManagedTensorVersioned*>(exported.data());
  if (managed.version.major != DLPACK_MAJOR_VERSION)
    throw nb::type_error("__dlpack__ gave another major version of DLPack than was asked for");
  return fields_of(managed.dl_tensor, managed.flags);
}
