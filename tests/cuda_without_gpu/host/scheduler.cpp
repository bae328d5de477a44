// Runs one launch. Every lane of every block is a fiber, and all are alive at once.
//
// ThreadSanitizer treats each fiber as a thread, and switching between them orders nothing, so two
// accesses race unless a barrier lies between them, whichever happened to run first. This file is
// built without instrumentation: its own bookkeeping must neither race nor synchronise.
//
// Usage: kernel MEMORY_FILE BLOCKS LANES [OFFSET DIMENSIONS SIZE...]...

#include "scheduler.hpp"

#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace emulator {
namespace {

constexpr std::size_t STACK_BYTES = 1 << 17;
constexpr std::size_t SCRATCH_BYTES = 48 << 10;  // what CUDA allows a block to declare
constexpr int MOST_DECLARATIONS = 64;

enum class State { ready, exchanging, at_barrier, finished };

struct Stop {
  State state = State::ready;
  int line = 0;
  std::uint64_t callers = 0;
  bool operator==(const Stop&) const = default;
};

struct Fiber {
  void* registers[5];
  void* sanitizer;
};

struct Block;

struct Lane {
  Fiber fiber;
  Block* block;
  unsigned index;
  Stop stop;
  std::uint64_t callers = 0;
  // A lane may reach the next meeting while others are still leaving the last, so successive
  // meetings alternate between two places.
  unsigned barriers = 0;
  unsigned exchanges = 0;
};

struct Declaration {
  int line;
  std::size_t offset;
};

struct Block {
  unsigned index;
  std::vector<Lane> lanes;
  std::uint64_t words[2][1024];
  std::uint64_t clocks[2];  // only their addresses matter
  alignas(8) unsigned char scratch[SCRATCH_BYTES];
  Declaration declarations[MOST_DECLARATIONS];
  int declared = 0;
  std::size_t scratch_used = 0;
};

std::vector<Argument> arguments;
unsigned block_count;
Fiber scheduler;
Lane* current;

template <class... Values>
[[noreturn]] void fail(const char* format, Values... values) {
  dprintf(STDERR_FILENO, format, values...);
  _exit(1);
}

// The built-in jumps spare the system call that swapcontext makes on every switch.
[[noreturn, gnu::noipa]] void jump(Fiber& to) {
  __tsan_switch_to_fiber(to.sanitizer, __tsan_switch_to_fiber_no_sync);
  __builtin_longjmp(to.registers, 1);
}

[[gnu::noipa]] void transfer(Fiber& from, Fiber& to) {
  if (!__builtin_setjmp(from.registers)) jump(to);
}

void pause(State state, int line) {
  current->stop = {state, line, current->callers};
  transfer(current->fiber, scheduler);
}

// The word that each lane of this warp offered.
const std::uint64_t* exchange(std::uint64_t word, int line) {
  std::uint64_t* words = current->block->words[current->exchanges++ % 2];
  words[current->index] = word;
  pause(State::exchanging, line);
  return words + current->index / WARP * WARP;
}

void lane_main() {
  pause(State::ready, 0);
  run_body(arguments.data());
  pause(State::finished, 0);
}

[[gnu::noipa]] void start(Lane& lane) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_size = STACK_BYTES;
  context.uc_stack.ss_sp =
      mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  makecontext(&context, lane_main, 0);
  lane.fiber.sanitizer = __tsan_create_fiber(0);
  current = &lane;
  if (!__builtin_setjmp(scheduler.registers)) setcontext(&context);
}

void require_together(const Lane& one, const Lane& other) {
  if (one.stop == other.stop) return;
  bool in_warp = one.stop.state == State::exchanging || other.stop.state == State::exchanging;
  for (const Lane* lane : {&one, &other}) {
    dprintf(STDERR_FILENO, "lane %u of block %u ", lane->index, lane->block->index);
    if (lane->stop.state == State::finished) dprintf(STDERR_FILENO, "has finished\n");
    else dprintf(STDERR_FILENO, "waits at kernel.cpp:%d\n", lane->stop.line);
  }
  fail("divergent %s\n", in_warp ? "warp operation" : "barrier");
}

// Run a warp to its next barrier, or to its end.
void advance_warp(Lane* warp) {
  do {
    for (current = warp; current < warp + WARP; ++current) transfer(scheduler, current->fiber);
    for (int i = 1; i < WARP; ++i) require_together(warp[0], warp[i]);
  } while (warp->stop.state == State::exchanging);
}

// Run a block to its next barrier, and say whether there was one.
bool advance(Block& block) {
  if (block.lanes[0].stop.state == State::finished) return false;
  for (std::size_t first = 0; first < block.lanes.size(); first += WARP) {
    advance_warp(&block.lanes[first]);
    require_together(block.lanes[0], block.lanes[first]);
  }
  return block.lanes[0].stop.state == State::at_barrier;
}

void run(unsigned lane_count) {
  std::vector<Block> blocks(block_count);
  scheduler.sanitizer = __tsan_get_current_fiber();
  for (Block& block : blocks) {
    block.index = &block - blocks.data();
    for (unsigned char& byte : block.scratch) byte = 0xff;  // NaN or -1, so that a stale read shows
    block.lanes.resize(lane_count);
    for (Lane& lane : block.lanes) {
      lane.block = &block;
      lane.index = &lane - block.lanes.data();
      start(lane);
    }
  }
  for (bool busy = true; busy;) {
    busy = false;
    for (Block& block : blocks) busy |= advance(block);
  }
  _exit(0);  // freeing the blocks would count as a write that races with their lanes
}

void read_arguments(const char* path, char** words) {
  int file = open(path, O_RDWR);
  std::size_t bytes = lseek(file, 0, SEEK_END);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) fail("cannot map %s\n", path);
  while (*words) {
    Argument& argument = arguments.emplace_back();
    argument.data = static_cast<char*>(memory) + std::atoll(*words++);
    int dimensions = std::atoi(*words++);
    for (int axis = 0; axis < dimensions; ++axis) argument.shape[axis] = std::atoll(*words++);
  }
}

}  // namespace

Position lane_index() { return {current->index}; }
Position block_index() { return {current->block->index}; }
Position grid_size() { return {block_count}; }

void barrier(int line) {
  void* clock = &current->block->clocks[current->barriers++ % 2];
  __tsan_release(clock);
  pause(State::at_barrier, line);
  __tsan_acquire(clock);
}

std::uint64_t shuffle(std::uint64_t word, int from, int line) {
  return exchange(word, line)[checked(from, WARP)];
}

std::uint32_t ballot(bool condition, int line) {
  const std::uint64_t* conditions = exchange(condition, line);
  std::uint32_t bits = 0;
  for (int i = 0; i < WARP; ++i) bits |= conditions[i] << i;
  return bits;
}

void* scratch(std::size_t bytes, int line) {
  Block& block = *current->block;
  for (int i = 0; i < block.declared; ++i) {
    if (block.declarations[i].line == line) return block.scratch + block.declarations[i].offset;
  }
  std::size_t offset = block.scratch_used;
  block.scratch_used += (bytes + 7) / 8 * 8;
  if (block.scratch_used > SCRATCH_BYTES || block.declared == MOST_DECLARATIONS) {
    fail("too much shared scratch at kernel.cpp:%d\n", line);
  }
  block.declarations[block.declared++] = {line, offset};
  return block.scratch + offset;
}

std::ptrdiff_t checked(std::ptrdiff_t index, std::ptrdiff_t size) {
  if (0 <= index && index < size) return index;
  __sanitizer_print_stack_trace();
  fail("index %td is out of bounds for size %td, in lane %u of block %u\n", index, size,
       current->index, current->block->index);
}

Call::Call(int line) : outer_(current->callers) { current->callers = outer_ * 1000003 + line; }
Call::~Call() { current->callers = outer_; }

}  // namespace emulator

int main(int, char** words) {
  dprintf(STDOUT_FILENO, "started\n");
  emulator::read_arguments(words[1], words + 4);
  emulator::block_count = std::atoi(words[2]);
  emulator::run(std::atoi(words[3]));
}
