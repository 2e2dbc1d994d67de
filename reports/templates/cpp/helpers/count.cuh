template <class Matches>
int64_t count(int64_t first, int64_t end, Matches matches) {
  int64_t found = 0;
  for (int64_t i = first; i < end; ++i) found += matches(i);
  return found;
}
