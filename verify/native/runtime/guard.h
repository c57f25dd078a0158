// Turns a trap or an endless loop in a kernel into a report, and leaves the process alive.
#pragma once
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <new>

#include "schedule.h"

namespace sp {

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM};
constexpr size_t kSignalCount = sizeof kSignals / sizeof *kSignals;

struct {
  struct sigaction previous[kSignalCount];
  stack_t previous_stack;
  std::new_handler previous_new_handler;
  timer_t timer;
  bool timed;
  long thread;
  alignas(16) Bytes stack[128 << 10];
} guard;

inline uintptr_t program_counter(void* context) {
  const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  return machine.gregs[REG_RIP];
#elif defined(__aarch64__)
  return machine.pc;
#else
#error "strideproof.native runs on x86-64 and AArch64"
#endif
}

void on_signal(int signal, siginfo_t*, void* context) {
  if (syscall(SYS_gettid) != guard.thread) {  // Not ours: hand it to its former owner.
    for (size_t i = 0; i < kSignalCount; ++i)
      if (kSignals[i] == signal) sigaction(signal, &guard.previous[i], nullptr);
    raise(signal);
    return;
  }
  const uintptr_t offset = program_counter(context) - g.image;
  const bool in_kernel = offset < g.image_bytes;
  Report report{Kind::crash, kNoBuffer};
  // Sites are return addresses, which lie one past their instruction.
  report.now = here(in_kernel ? uint32_t(offset + 1) : g.site, Access::none);
  if (signal == SIGVTALRM) {
    if (!in_kernel) return;  // The allocator may be at work; the timer comes again.
    if (g.held.kind != Kind::none) stop(g.held);
    if (g.request->sampled) decline("the sampled threads take too long");
    // Where the timer strikes is chance. The block's launch is the same on every run.
    report.kind = Kind::hang;
    report.other = report.now;
    report.now.pc = g.thread == kScalarCode ? 0 : block.pc;
    snprintf(report.text, sizeof report.text, "still running after %.3g s of CPU time",
             g.request->timeout_us * 1e-6);
    stop(report);
  }
  snprintf(report.text, sizeof report.text, "%s",
           signal == SIGFPE    ? "integer division overflows"
           : signal == SIGSEGV ? "invalid memory access or stack overflow"
                               : strsignal(signal));
  fail(report);
}

// The runtime's own lists may meet a limit too, which is no crash of the kernel.
void on_failed_new() {
  if (syscall(SYS_gettid) != guard.thread) std::__throw_bad_alloc();
  out_of_memory("the record of a launch", 0);
}

inline void raise_guard() {
  guard.thread = syscall(SYS_gettid);
  guard.previous_new_handler = std::set_new_handler(on_failed_new);
  const stack_t stack{guard.stack, 0, sizeof guard.stack};
  sigaltstack(&stack, &guard.previous_stack);
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;  // Handlers leave by a jump.
  for (size_t i = 0; i < kSignalCount; ++i) sigaction(kSignals[i], &action, &guard.previous[i]);

  // CPU time, so that a busy machine never makes a hang.
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGVTALRM;
  event._sigev_un._tid = int(guard.thread);
  guard.timed = !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &guard.timer);
  const uint64_t us = g.request->timeout_us;
  const itimerspec when{{0, 1000000}, {time_t(us / 1000000), long(us % 1000000 * 1000)}};
  if (guard.timed) timer_settime(guard.timer, 0, &when, nullptr);
}

inline void lower_guard() {
  if (guard.timed) timer_delete(guard.timer);
  for (size_t i = 0; i < kSignalCount; ++i) sigaction(kSignals[i], &guard.previous[i], nullptr);
  sigaltstack(&guard.previous_stack, nullptr);
  std::set_new_handler(guard.previous_new_handler);
}

}  // namespace sp
