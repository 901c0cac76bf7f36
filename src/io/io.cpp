// Choosing a format.
#include "io/formats.hpp"
#include "io/lines.hpp"

namespace matfuse::io {
namespace {

Format format_named_by(const std::string& path) {
  const std::string name = lowercase(path);
  if (name.ends_with(".npy")) return Format::npy;
  if (name.ends_with(".mtx") || name.ends_with(".mm")) return Format::matrix_market;
  if (name.ends_with(".csv")) return Format::csv;
  if (name.ends_with(".tsv")) return Format::tsv;
  for (const char* other : {".npz", ".gz", ".xls", ".xlsx", ".mat", ".h5", ".json", ".parquet"}) {
    if (!name.ends_with(other)) continue;
    fail(ErrorKind::value, "{}: {} files cannot be written. Use .npy, .mtx, .csv, .tsv or .txt.",
         path, other);
  }
  return Format::text;
}

Format format_for(const std::string& path, const Shape& shape, const WriteOptions& options) {
  const Format format = options.format ? *options.format : format_named_by(path);
  const bool is_for_display = path == "-" && format != Format::matrix_market;
  if (shape.size() > 2 && format != Format::npy && !is_for_display) {
    fail(ErrorKind::value, "{}: text holds at most 2 dimensions, but the array is {}. Use .npy.",
         path, shape_text(shape));
  }
  return format;
}

}  // namespace

Loaded read_any(Source& source) {
  Loaded loaded;
  if (source.bytes().starts_with(kNpyMagic)) {
    loaded.format = Format::npy;
    loaded.array = read_npy(source);
  } else if (source.decode_text(); is_matrix_market(source.bytes())) {
    loaded.format = Format::matrix_market;
    loaded.array = read_matrix_market(source);
  } else {
    loaded.array = read_table(source, loaded.format);
  }
  const bool is_table = loaded.format != Format::npy && loaded.format != Format::matrix_market;
  if (!is_table && !source.options().columns.empty()) {
    source.note("read every column, since only those of delimited text can be chosen.");
  }
  if (const auto dtype = source.options().dtype)
    loaded.array = converted(source, loaded.array, *dtype);
  loaded.notes = source.notes();
  return loaded;
}

Loaded load(const std::string& path, const ReadOptions& options) {
  if (options.skip_rows.value_or(0) < 0 || options.skip_columns.value_or(0) < 0) {
    fail(ErrorKind::value, "load: the rows and columns to skip cannot be negative: got {} and {}.",
         options.skip_rows.value_or(0), options.skip_columns.value_or(0));
  }
  if (options.thousands && options.thousands == options.decimal) {
    fail(ErrorKind::value, "load: the decimal and thousands marks must differ, but both are '{}'.",
         *options.thousands);
  }
  Source source(path, options);
  return read_any(source);
}

void check_save(const std::string& path, const Shape& shape, const WriteOptions& options) {
  format_for(path, shape, options);
  Output::check(path);
}

void save(const std::string& path, const Array& array, const WriteOptions& options) {
  const Format format = format_for(path, array.shape(), options);
  const bool is_aligned = array.spec().alignment >= size_of(array.dtype());
  const bool is_ready = array.is_dense() && is_aligned && !array.device().is_cuda();
  Array dense = is_ready ? array : array.to(Device::cpu());
  const bool has_code = format == Format::npy && dense.dtype() != DType::bfloat16;
  if (is_half(dense.dtype()) && !has_code) dense = as_reals(dense);
  Output output(path, options.progress);
  switch (format) {
    case Format::npy: write_npy(output, dense); break;
    case Format::matrix_market: write_matrix_market(output, dense); break;
    case Format::csv: write_table(output, dense, ','); break;
    case Format::tsv: write_table(output, dense, '\t'); break;
    case Format::text: write_table(output, dense, ' '); break;
  }
  output.commit();
}

}  // namespace matfuse::io
