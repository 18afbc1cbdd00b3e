// Another library in the process, built with the system's compiler: it has its own OpenMP and libstdc++.
#include <omp.h>

#include <sstream>

extern "C" void set_threads(int count) { omp_set_num_threads(count); }

extern "C" int count_threads() {
  int count = 0;
#pragma omp parallel reduction(+ : count)
  ++count;
  return count;
}

extern "C" double write_and_read(double value) {
  std::stringstream stream;
  stream << value;
  double read = 0;
  stream >> read;
  return read;
}
