"""The function that each thread runs: a list of operations, one after another.

Each thread has its own stretch of an operation's tasks, so that it reads weights straight through, and then takes what
is left of the others'. No thread waits for another to arrive, only for tasks to be finished, so one that starts late
or loses its core to a browser costs its share and no more. An OpenMP barrier would stall all of them, some three
hundred times a frame.
"""

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.kernels import attention, choosing, ops
from nano_tts.runtime.cpu.kernels.simd import (
    Record,
    atomic_add,
    atomic_load,
    call,
    integers,
    kernel,
    pause,
    record_reader,
)
from nano_tts.runtime.cpu.layout import COUNTERS

SPINS_BEFORE_YIELD = 1000
"""Some tens of microseconds, in which a thread that has a core finishes its task."""

_operation = record_reader(layout.OPERATION)


@kernel
def _do_task(operation: Record, units: int, groups: int, task: int, scratch: int) -> None:
    """One part of one group of units."""
    kind, parameters = operation.kind, operation.parameters
    group, part = divmod(task, operation.parts)
    if kind == layout.ATTEND:
        # One head for all the sequences in turn, so that the pages of a voice that they share are read once.
        part, group = divmod(task, groups)
    first, last = units * group // groups, units * (group + 1) // groups
    if kind == layout.LINEAR:
        ops.linear(parameters, first, last, part, scratch)
    elif kind == layout.NORM:
        ops.norm(parameters, first, last, part, scratch)
    elif kind == layout.QUANTIZE:
        ops.quantize(parameters, first, last, part, scratch)
    elif kind == layout.EMBED:
        ops.embed(parameters, first, last, part, scratch)
    elif kind == layout.PATCH:
        ops.patch(parameters, first, last, part, scratch)
    elif kind == layout.CHOOSE:
        choosing.choose(parameters, first, last, part, scratch)
    elif kind == layout.NEAREST:
        choosing.nearest(parameters, first, last, part, scratch)
    elif kind == layout.TURN:
        attention.turn(parameters, first, last, part, scratch)
    elif kind == layout.REMEMBER:
        attention.remember(parameters, first, last, part, scratch)
    else:
        attention.attend(parameters, first, last, part, scratch)


def work(
    operations: int, count: int, counts: int, counters: int, thread: int, threads: int, scratch: int, give_way: int
) -> None:
    for index in range(count):
        operation = _operation(operations, index)
        units = integers(counts, operation.count)[0] * operation.rate
        groups = (units + operation.grain - 1) // operation.grain
        tasks, line = groups * operation.parts, index * (1 + threads)
        finished = integers(counters, line * COUNTERS)
        for turn in range(threads):
            if atomic_load(finished) == tasks:
                break
            owner = (thread + turn) % threads
            claims, done = integers(counters, (line + 1 + owner) * COUNTERS), 0
            first, last = tasks * owner // threads, tasks * (owner + 1) // threads
            task = first + atomic_add(claims, 1)
            while task < last:
                _do_task(operation, units, groups, task, scratch)
                done, task = done + 1, first + atomic_add(claims, 1)
            if done:
                atomic_add(finished, done)
        spins = 0
        while atomic_load(finished) < tasks:
            pause()
            spins += 1
            if spins > SPINS_BEFORE_YIELD:
                call(give_way)
