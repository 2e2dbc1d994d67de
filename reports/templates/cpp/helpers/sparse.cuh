template <class T>
std::vector<T> sparse(size_t count, T usual, const std::vector<std::pair<size_t, T>>& exceptions) {
  std::vector<T> values(count, usual);
  for (const auto& exception : exceptions) values[exception.first] = exception.second;
  return values;
}
