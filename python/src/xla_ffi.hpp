// The part of XLA's foreign function interface that matfuse uses. Each declaration has XLA's name
// in a comment, by which test_declarations.py checks it against jaxlib's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace matfuse::python::xla {

constexpr int kMajorVersion = 0;     // XLA_FFI_API_MAJOR
constexpr int kMetadata = 1;         // XLA_FFI_Extension_Metadata
constexpr int kInvalidArgument = 3;  // XLA_FFI_Error_Code_INVALID_ARGUMENT

struct Extension {    // XLA_FFI_Extension_Base
  std::size_t bytes;  // struct_size
  int type;           // type
  void* next;         // next
};

struct Version {      // XLA_FFI_Api_Version
  std::size_t bytes;  // struct_size
  void* extension;    // extension_start
  int major;          // major_version
  int minor;          // minor_version
};

struct Metadata {        // the start of XLA_FFI_Metadata
  std::size_t bytes;     // struct_size
  Version version;       // api_version
  std::uint32_t traits;  // traits
};

struct MetadataExtension {  // XLA_FFI_Metadata_Extension
  Extension base;           // extension_base
  void* metadata;           // metadata
};

struct NewError {       // XLA_FFI_Error_Create_Args
  std::size_t bytes;    // struct_size
  void* extension;      // extension_start
  const char* message;  // message
  int code;             // errc
};

struct StreamQuery {  // XLA_FFI_Stream_Get_Args
  std::size_t bytes;  // struct_size
  void* extension;    // extension_start
  void* context;      // ctx
  void* stream;       // stream
};

struct DeviceQuery {     // XLA_FFI_DeviceOrdinal_Get_Args
  std::size_t bytes;     // struct_size
  void* extension;       // extension_start
  void* context;         // ctx
  std::int32_t ordinal;  // device_ordinal
};

// Each gives an error, or null.
using MakeError = void* (*)(NewError*);
using GetStream = void* (*)(StreamQuery*);
using GetDevice = void* (*)(DeviceQuery*);

struct Api {             // the start of XLA_FFI_Api
  std::size_t bytes;     // struct_size
  void* extension;       // extension_start
  Version version;       // api_version
  const void* internal;  // internal_api
  MakeError make_error;  // XLA_FFI_Error_Create
  void* padding[3];
  GetStream get_stream;  // XLA_FFI_Stream_Get
  void* more_padding[12];
  GetDevice get_device;  // XLA_FFI_DeviceOrdinal_Get
};

struct Buffer {         // XLA_FFI_Buffer
  std::size_t bytes;    // struct_size
  void* extension;      // extension_start
  int dtype;            // dtype
  void* data;           // data
  std::int64_t rank;    // rank
  std::int64_t* sizes;  // dims
};

struct Numbers {      // XLA_FFI_Array
  int dtype;          // dtype
  std::size_t count;  // size
  void* data;         // data
};

struct Arguments {     // XLA_FFI_Args
  std::size_t bytes;   // struct_size
  void* extension;     // extension_start
  std::int64_t count;  // size
  void* types;         // types
  void** items;        // args
};

struct Results {       // XLA_FFI_Rets
  std::size_t bytes;   // struct_size
  void* extension;     // extension_start
  std::int64_t count;  // size
  void* types;         // types
  void** items;        // rets
};

struct Attributes {    // XLA_FFI_Attrs
  std::size_t bytes;   // struct_size
  void* extension;     // extension_start
  std::int64_t count;  // size
  void* types;         // types
  void* names;         // names
  void** items;        // attrs
};

struct Frame {            // the start of XLA_FFI_CallFrame
  std::size_t bytes;      // struct_size
  Extension* extension;   // extension_start
  const void* api;        // api
  void* context;          // ctx
  int stage;              // stage
  Arguments arguments;    // args
  Results results;        // rets
  Attributes attributes;  // attrs
};

}  // namespace matfuse::python::xla
