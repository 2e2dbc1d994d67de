#include "model/reach.hpp"

namespace warpsift {

void PathEdge::fields(Field& field) {
  field.required("size", size);
  field.required("below", below);
  field.required("above", above);
  field.required("change", change);
  field.required("with", with);
}

void Situation::fields(Field& field) {
  field.required("name", name);
  field.required("variants", variants);
  field.optional("least", least);
  field.optional("most", most);
}

void Reach::fields(Field& field) {
  field.required("situations", situations);
  field.required("unreached", unreached);
  field.required("signatures", signatures);
  field.required("edges", edges);
  field.optional("sanitized", sanitized);
}

void SourceCoverage::fields(Field& field) {
  field.required("path", path);
  field.required("lines", lines);
  field.required("never_run", never_run);
}

void CoveragePoint::fields(Field& field) {
  field.required("seconds", seconds);
  field.required("cases", cases);
  field.required("features", features);
}

}  // namespace warpsift
