#include "model/description.hpp"

namespace warpsift {

void TargetInfo::fields(Field& field) {
  field.optional("name", name);
  field.optional("version", version);
  field.optional("path", path);
  field.optional("commit", commit);
  field.optional("dirty", dirty);
}

void DeviceInfo::fields(Field& field) {
  field.required("kind", kind);
  field.required("name", name);
  field.optional("driver", driver);
  field.required("graphs", graphs);
  field.optional("architecture", architecture);
}

}  // namespace warpsift
