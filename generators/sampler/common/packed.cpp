#include "generators/sampler/common/packed.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <string>

#include "model/tensor.hpp"

namespace warpsift::sampler {
namespace {

namespace iterators = boost::archive::iterators;
using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
using Decoder = iterators::transform_width<iterators::binary_from_base64<const char*>, 8, 6>;

std::string encode(DType dtype, const std::vector<float>& values) {
  const Layout layout = Layout::dense(dtype, {std::ssize(values)});
  std::vector<char> bytes(layout.storage_bytes());
  Tensor(layout, reinterpret_cast<std::byte*>(bytes.data())).write({}, values);
  std::string text(Encoder(bytes.data()), Encoder(bytes.data() + bytes.size()));
  text.resize((text.size() + 3) / 4 * 4, '=');
  return text;
}

std::vector<float> decode(const Field& field, DType dtype, std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  std::vector<char> bytes(text.size() * 3 / 4);
  field.check(!bytes.empty() && std::ssize(bytes) % size_of(dtype) == 0, "base64", "must hold whole values");
  try {
    std::copy_n(Decoder(text.data()), bytes.size(), bytes.begin());
  } catch (const iterators::dataflow_exception&) {
    field.fail("base64", "holds a character that is not base64");
  }
  std::vector<float> values(bytes.size() / size_of(dtype));
  const Layout layout = Layout::dense(dtype, {std::ssize(values)});
  Tensor(layout, reinterpret_cast<std::byte*>(bytes.data())).read({}, values);
  return values;
}

}  // namespace

Packed::Packed(DType dtype, std::vector<float> values)
    : dtype_(dtype), values_(std::make_shared<const std::vector<float>>(std::move(values))) {}

Packed Packed::first(int64_t count) const { return {dtype_, {values_->begin(), values_->begin() + count}}; }

void Packed::fields(Field& field) {
  field.required("dtype", dtype_);
  field.check(dtype_ == DType::float32 || size_of(dtype_) == 2, "dtype",
              "must be float32, float16 or bfloat16");
  std::string text = field.reading() ? "" : encode(dtype_, *values_);
  field.required("base64", text);
  if (field.reading()) *this = Packed(dtype_, decode(field, dtype_, text));
}

}  // namespace warpsift::sampler
