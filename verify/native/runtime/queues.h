// Queues: which buffer comes next, the edges that they make between pipes, and their misuse.
//
// With flags (Ascend 910B) a buffer has one clock for each direction. With locks (Ascend 950) one
// clock passes through all four calls, so that a call also waits for those that were skipped.
#pragma once
#include "pipes.h"

namespace sp {

inline void release_clock(PipeSet pipes, Clock& clock) {
  for (Pipe pipe : kPipes)
    if (pipes & pipe_bit(pipe)) record(pipe, clock);
}

inline void acquire_clock(PipeSet pipes, const Clock& clock) {
  for (Pipe pipe : kPipes)
    if (pipes & pipe_bit(pipe)) merge(before(pipe), clock);
}

inline bool uses_locks() { return has_option(kQueueLocks); }
inline Clock& backward_clock(QueueBuffer& buffer) { return uses_locks() ? buffer.forward : buffer.backward; }

// Null only if the finding is ignored.
inline QueueBuffer* queue_buffer(Queue& queue, const void* data, const char* call) {
  // Buffers from a pool are adjacent, and a view of no elements may start at its buffer's end.
  for (size_t reach : {size_t(queue.bytes), size_t(queue.bytes) + 1})
    for (uint32_t i = 0; i < queue.count; ++i)
      if (size_t(static_cast<const Bytes*>(data) - queue.buffers[i].data) < reach) return &queue.buffers[i];
  sp_violate(Kind::sync, "%s is given a tensor that does not come from this queue", call);
  return nullptr;
}

inline void* queue_allocate(Queue& queue, PipeSet producers) {
  for (uint32_t tried = 0; tried < queue.count; ++tried) {
    QueueBuffer& buffer = queue.buffers[queue.next++ % queue.count];
    if (buffer.state != QueueBuffer::free) continue;
    buffer.state = QueueBuffer::taken;
    acquire_clock(producers, backward_clock(buffer));
    return buffer.data;
  }
  sp_fail(Kind::hang, "AllocTensor waits, but none of the queue's %u buffers is free", queue.count);
}

inline void queue_push(Queue& queue, const void* data, uint32_t depth, PipeSet producers) {
  QueueBuffer* buffer = queue_buffer(queue, data, "EnQue");
  if (!buffer) return;
  if (buffer->state == QueueBuffer::free) sp_violate(Kind::sync, "EnQue is given a tensor that is not allocated");
  if (buffer->state == QueueBuffer::queued)
    sp_violate(Kind::sync, "EnQue is given a tensor that is in the queue already");
  const uint32_t room = lesser(depth, Queue::kMaxBuffers);
  if (depth && queue.length == room) {
    sp_violate(Kind::sync, "EnQue overfills a queue of depth %u", depth);
    --queue.length, ++queue.head;
  }
  buffer->state = QueueBuffer::queued;
  if (depth) queue.order[(queue.head + queue.length++) % Queue::kMaxBuffers] = buffer - queue.buffers;
  release_clock(producers, buffer->forward);
  if (!uses_locks()) ++flags[g.core].enqueued, flags[g.core].enqueue_pc = g.site;
}

// The in-place form names its tensor by `data`.
inline void* queue_pop(Queue& queue, const void* data, PipeSet consumers) {
  QueueBuffer* buffer = data ? queue_buffer(queue, data, "DeQue") : nullptr;
  if (data && !buffer) return nullptr;
  if (buffer ? buffer->state != QueueBuffer::queued : !queue.length) {
    sp_violate(Kind::sync, "DeQue is called, but nothing was enqueued");
    if (buffer) return buffer->data;
    if (!queue.head) sp_fail(Kind::crash, "DeQue has no tensor to give");
    --queue.head, ++queue.length;  // The device gives the last one again.
  }
  if (!buffer) --queue.length, buffer = &queue.buffers[queue.order[queue.head++ % Queue::kMaxBuffers]];
  if (buffer->state == QueueBuffer::queued) buffer->state = QueueBuffer::taken;
  acquire_clock(consumers, buffer->forward);
  if (flags[g.core].enqueued) --flags[g.core].enqueued;
  return buffer->data;
}

inline void queue_free(Queue& queue, const void* data, PipeSet consumers) {
  QueueBuffer* buffer = queue_buffer(queue, data, "FreeTensor");
  if (!buffer) return;
  if (buffer->state == QueueBuffer::free) sp_violate(Kind::sync, "FreeTensor is given a tensor that is free already");
  buffer->state = QueueBuffer::free;
  release_clock(consumers, backward_clock(*buffer));
}

}  // namespace sp
