// The parts of CUDA and of CuPy's headers that generated kernels use, with every index checked.
#ifndef EMULATOR_DEVICE_HPP
#define EMULATOR_DEVICE_HPP

#include <math.h>

#include <bit>
#include <type_traits>
#include <utility>

#include "scheduler.hpp"

#define __device__ static inline
#define __global__
#define __launch_bounds__(lanes)
#define threadIdx emulator::lane_index()
#define blockIdx emulator::block_index()
#define gridDim emulator::grid_size()
#define CUDART_INF __builtin_inf()
#define CUDART_INF_F __builtin_inff()

using std::ptrdiff_t;

// Arrays

namespace emulator {

// Stands in for a pointer to shared memory.
template <class T>
struct Scratch {
  T* data = nullptr;
  ptrdiff_t size = 0;

  Scratch() = default;
  explicit Scratch(ptrdiff_t size, int line = __builtin_LINE())
      : data(static_cast<T*>(scratch(size * sizeof(T), line))), size(size) {}
  T& operator[](ptrdiff_t index) const { return data[checked(index, size)]; }
};

// Indices travel in these, which compile more quickly than the standard tuple.
template <class... Items>
struct Tuple {};

template <class First, class... Rest>
struct Tuple<First, Rest...> {
  First first;
  Tuple<Rest...> rest;

  Tuple() = default;
  Tuple(First first, Rest... rest) : first(first), rest{rest...} {}
};

}  // namespace emulator

namespace STD {

template <class... Items>
using tuple = emulator::Tuple<Items...>;
template <class A, class B>
using pair = emulator::Tuple<A, B>;

template <class... Items>
inline tuple<Items...> make_tuple(Items... items) { return {items...}; }
template <class A, class B>
inline pair<A, B> make_pair(A a, B b) { return {a, b}; }

template <int position, class... Items>
inline auto get(tuple<Items...> items) {
  if constexpr (position == 0) return items.first;
  else return get<position - 1>(items.rest);
}

}  // namespace STD

template <class T, int ndim, bool contiguous, bool narrow_indices>
class CArray {
  static_assert(contiguous && !narrow_indices && ndim <= emulator::MOST_DIMENSIONS);
  using Axes = std::make_integer_sequence<int, ndim>;

 public:
  explicit CArray(const emulator::Argument& argument) : CArray(argument, Axes()) {}

  const ptrdiff_t* shape() const { return shape_; }
  ptrdiff_t size() const { return size_of(Axes()); }

  T& operator[](ptrdiff_t index) const { return data_[emulator::checked(index, size())]; }
  template <class Index>
  T& _indexing(Index index) const { return at(index, Axes()); }

 private:
  template <int... axis>
  using Each = std::integer_sequence<int, axis...>;

  template <int... axis>
  CArray(const emulator::Argument& argument, Each<axis...>)
      : data_(reinterpret_cast<T*>(argument.data)), shape_{argument.shape[axis]...} {}
  template <int... axis>
  ptrdiff_t size_of(Each<axis...>) const { return (shape_[axis] * ...); }

  template <class Index, int... axis>
  T& at(Index index, Each<axis...>) const {
    ptrdiff_t offset = 0;
    ((offset = offset * shape_[axis] + emulator::checked(STD::get<axis>(index), shape_[axis])), ...);
    return data_[offset];
  }

  T* data_;
  ptrdiff_t shape_[ndim];
};

// Cooperation

inline void __syncthreads(int line = __builtin_LINE()) { emulator::barrier(line); }

template <class T>
inline T __shfl_sync(unsigned, T value, int lane, int line = __builtin_LINE()) {
  using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  Word word = emulator::shuffle(std::bit_cast<Word>(+value), lane, line);
  return std::bit_cast<decltype(+value)>(word);
}

template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int distance, int line = __builtin_LINE()) {
  return __shfl_sync(mask, value, threadIdx.x % emulator::WARP ^ distance, line);
}

inline unsigned __ballot_sync(unsigned, int condition, int line = __builtin_LINE()) {
  return emulator::ballot(condition, line);
}

// Relaxed, as on CUDA: it orders nothing else.
inline unsigned long long atomicAdd(unsigned long long* cell, unsigned long long amount) {
  return __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
}

// Arithmetic

namespace emulator {

// Hides where a value came from, so that the compiler cannot fuse across it.
template <class T>
inline T opaque(T value) {
  asm("" : "+g"(value));
  return value;
}

}  // namespace emulator

inline float __fmul_rn(float a, float b) { return emulator::opaque(a * b); }
inline double __dmul_rn(double a, double b) { return emulator::opaque(a * b); }
inline float __fadd_rn(float a, float b) { return emulator::opaque(a) + emulator::opaque(b); }
inline double __dadd_rn(double a, double b) { return emulator::opaque(a) + emulator::opaque(b); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }

template <class T>
inline T min(T a, T b) { return b < a ? b : a; }
template <class T>
inline T max(T a, T b) { return a < b ? b : a; }

template <class T>
inline T _floor_divide(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return floor(a / b);
  else return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// Entry

namespace emulator {

template <class T>
inline T parameter(const Argument& argument) {
  if constexpr (std::is_arithmetic_v<T>) return *reinterpret_cast<T*>(argument.data);
  else return T(argument);
}

template <class... Parameters>
inline void call(void (*kernel)(Parameters...), const Argument* arguments) {
  [&]<std::size_t... i>(std::index_sequence<i...>) {
    kernel(parameter<Parameters>(arguments[i])...);
  }(std::index_sequence_for<Parameters...>());
}

}  // namespace emulator

#endif
