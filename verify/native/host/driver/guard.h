// Runs host code so that a trap, a failed check, a throw or an endless loop ends the call, with the
// stack at that moment, and leaves the process alive.
#pragma once
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <cstdarg>

extern "C" __attribute__((visibility("hidden"))) char __etext[];

namespace sp {

// Return addresses within this library, as offsets, innermost first.
struct Stack {
  uint32_t depth, frames[63];
};

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM};
constexpr size_t kSignalCount = sizeof kSignals / sizeof *kSignals;
constexpr size_t kHangSamples = 24;
constexpr size_t kLargestAllocation = 256 << 20;

struct {
  sigjmp_buf exit;
  long thread;  // 0 between calls.
  uintptr_t image;
  Status status;
  char text[400];
  Stack stacks[kHangSamples];  // One, or for a hang one from each tick of the timer.
  size_t stack_count;
  volatile bool timing, unwinding;
  bool searching;
  const char* fence;  // The page behind the tiling record.
  struct sigaction previous[kSignalCount];
  alignas(16) char signal_stack[64 << 10];
} guard;

bool in_library(uintptr_t address) { return guard.image <= address && address < uintptr_t(__etext); }

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* to) {
  Stack& stack = *static_cast<Stack*>(to);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (in_library(address)) stack.frames[stack.depth++] = address + interrupted - guard.image;
  return stack.depth < std::size(stack.frames) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void capture(Stack& stack) {
  stack.depth = 0;
  guard.unwinding = true;
  _Unwind_Backtrace(add_frame, &stack);
  guard.unwinding = false;
}

void fail(Status status, const char* format, ...) {
  guard.timing = false;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(guard.text, sizeof guard.text, format, arguments);
  va_end(arguments);
  if (!guard.thread) fprintf(stderr, "host code, as it is loaded, %s\n", guard.text), _exit(134);
  guard.status = status;
  guard.stack_count = 1;
  capture(guard.stacks[0]);
  siglongjmp(guard.exit, 1);
}

void on_tick(const mcontext_t& machine) {
#if defined(__x86_64__)
  const uintptr_t at = machine.gregs[REG_RIP];
#else
  const uintptr_t at = machine.pc;
#endif
  if (!guard.timing || guard.unwinding) return;
  if (!in_library(at)) return;  // The allocator may be at work; the timer comes again.
  guard.status = Status::hang;
  capture(guard.stacks[guard.stack_count++]);
  guard.timing = guard.stack_count < kHangSamples;
  if (!guard.timing) siglongjmp(guard.exit, 1);
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (syscall(SYS_gettid) != guard.thread) {  // Another thread's: its former handler takes it.
    sigaction(signal, &guard.previous[std::find(kSignals, std::end(kSignals), signal) - kSignals], nullptr);
    return void(raise(signal));
  }
  if (signal == SIGVTALRM) return on_tick(static_cast<ucontext_t*>(context)->uc_mcontext);
  if (guard.unwinding) siglongjmp(guard.exit, 1);  // The stack is broken from here on.
  const uintptr_t address = uintptr_t(info->si_addr);
  if (signal != SIGSEGV) fail(Status::crash, "is stopped by a signal: %s", strsignal(signal));
  if (address - uintptr_t(guard.fence) < (1 << 20)) fail(Status::out_of_bounds, "reaches past the tiling record");
  fail(Status::crash, address < 65536 ? "follows a null pointer" : "follows a stray pointer, or overflows its stack");
}

void run_caught(bool (*body)()) {
  try {
    guard.timing = true;
    const bool done = body();
    guard.timing = false;
    guard.status = done ? Status::done : Status::refused;
    return;
  } catch (const std::exception& error) {
    snprintf(guard.text, sizeof guard.text, "throws: %s", error.what());
  } catch (...) {
    snprintf(guard.text, sizeof guard.text, "throws");
  }
  guard.timing = false;
  guard.status = Status::crash;
  guard.stack_count = 1;
}

// `body` says whether the host code accepted the case. The limit is in CPU time.
Status guarded(bool (*body)(), int64_t timeout_ms) {
  if (Dl_info info; !guard.image && dladdr(&guard, &info)) guard.image = uintptr_t(info.dli_fbase);
  guard.thread = syscall(SYS_gettid);
  guard.stack_count = guard.stacks[0].depth = guard.unwinding = guard.searching = guard.text[0] = 0;
  stack_t stack{guard.signal_stack, 0, sizeof guard.signal_stack}, previous_stack;
  sigaltstack(&stack, &previous_stack);
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  for (size_t i = 0; i < kSignalCount; ++i) sigaction(kSignals[i], &action, guard.previous + i);

  timer_t timer;
  sigevent tick{{}, SIGVTALRM, SIGEV_THREAD_ID};
  tick._sigev_un._tid = guard.thread;
  const bool timed = timer_create(CLOCK_THREAD_CPUTIME_ID, &tick, &timer) == 0;
  const itimerspec when{{0, 1000000}, {timeout_ms / 1000, timeout_ms % 1000 * 1000000}};
  if (timed) timer_settime(timer, 0, &when, nullptr);

  if (!sigsetjmp(guard.exit, 0)) run_caught(body);

  if (timed) timer_delete(timer);
  for (size_t i = 0; i < kSignalCount; ++i) sigaction(kSignals[i], guard.previous + i, nullptr);
  sigaltstack(&previous_stack, nullptr);
  guard.thread = 0;
  return guard.status;
}

// As the sanitizer describes an operation.
struct CheckedOperation {
  const char* file;
  uint32_t line, column;
  const struct { uint16_t kind, width; char name[1]; }* type;

  long long value(uintptr_t raw) const {
    const int bits = 1 << (type->width >> 1);
    return bits > 64 ? *reinterpret_cast<long long*>(raw) : (long long)(raw << (64 - bits)) >> (64 - bits);
  }

  [[noreturn]] void overflow(uintptr_t left, char sign, uintptr_t right) const {
    fail(Status::crash, "overflows: %lld %c %lld does not fit %s", value(left), sign, value(right), type->name);
  }
};

}  // namespace sp

// The compiler's checks call the first group. The linker sends the library's calls to the second.
extern "C" {

#define SP_HANDLER(NAME)                                                                    \
  void sp_##NAME(sp::CheckedOperation*, uintptr_t, uintptr_t) asm("__ubsan_handle_" #NAME); \
  void sp_##NAME(sp::CheckedOperation* at, uintptr_t left, uintptr_t right)
SP_HANDLER(add_overflow) { at->overflow(left, '+', right); }
SP_HANDLER(sub_overflow) { at->overflow(left, '-', right); }
SP_HANDLER(mul_overflow) { at->overflow(left, '*', right); }
SP_HANDLER(negate_overflow) { at->overflow(0, '-', left); }
SP_HANDLER(divrem_overflow) {
  if (at->value(right)) at->overflow(left, '/', right);
  sp::fail(sp::Status::crash, "divides by zero");
}
SP_HANDLER(out_of_bounds) { sp::fail(sp::Status::out_of_bounds, "indexes %s with %ld", at->type->name, left); }
SP_HANDLER(missing_return) { sp::fail(sp::Status::crash, "leaves a function without returning its value"); }

void __wrap_abort() { sp::fail(sp::Status::crash, "aborts"); }
void __wrap_exit(int) { sp::fail(sp::Status::crash, "exits the process"); }
void __wrap___assert_fail(const char* claim) { sp::fail(sp::Status::crash, "fails the assertion %s", claim); }

// `new` gives zeros, so that a member which nothing sets reads the same on every run. A container that
// grows without end meets the limit, and is freed by the throw.
void* __wrap__ZnwmRKSt9nothrow_t(size_t bytes) {
  return bytes > sp::kLargestAllocation ? nullptr : calloc(bytes + !bytes, 1);
}
void* __wrap__Znwm(size_t bytes) { return __wrap__ZnwmRKSt9nothrow_t(bytes) ?: throw std::bad_alloc(); }

// The search for a handler comes here first, while the stack of the throw is still whole.
using Personality = _Unwind_Reason_Code(int, _Unwind_Action, uint64_t, _Unwind_Exception*, _Unwind_Context*);
Personality __real___gxx_personality_v0;
_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions, uint64_t kind,
                                                _Unwind_Exception* thrown, _Unwind_Context* context) {
  const bool searching = actions & _UA_SEARCH_PHASE;
  if (searching && !sp::guard.searching) sp::capture(sp::guard.stacks[0]);
  sp::guard.searching = searching;
  return __real___gxx_personality_v0(version, actions, kind, thrown, context);
}

}  // extern "C"
