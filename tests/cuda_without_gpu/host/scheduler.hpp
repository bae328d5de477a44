// What a lane may ask of the scheduler. Each `line` is a line of the generated code.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

constexpr int WARP = 32;
constexpr int MOST_DIMENSIONS = 8;

struct Argument {
  char* data;
  std::ptrdiff_t shape[MOST_DIMENSIONS];
};

struct Position {
  unsigned x;
};

// Defined beside the kernel: run its body as the current lane.
void run_body(const Argument* arguments);

Position lane_index();
Position block_index();
Position grid_size();

// Wait for the block, and order memory across it.
void barrier(int line);

// Each waits for the warp, and orders no memory.
std::uint64_t shuffle(std::uint64_t word, int from, int line);
std::uint32_t ballot(bool condition, int line);

// The block's own copy of the scratch that is declared on `line`.
void* scratch(std::size_t bytes, int line);

// Not inline: a branch between a product and a sum would stop the compiler from fusing them.
std::ptrdiff_t checked(std::ptrdiff_t index, std::ptrdiff_t size);

// Marks a call, so that lanes which reach one barrier from different callers count as divergent.
class Call {
 public:
  explicit Call(int line);
  ~Call();

 private:
  std::uint64_t outer_;
};

}  // namespace emulator
