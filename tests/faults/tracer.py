"""Stops a server at its Nth system call.

A crash between two system calls leaves the same files as one at the next, so these are all the
moments that matter. Unlike a delay, a count does not depend on how busy the machine is.
"""

import ctypes
import os
import signal
from concurrent.futures import ThreadPoolExecutor

PTRACE_SYSCALL, PTRACE_SEIZE, PTRACE_INTERRUPT = 24, 0x4206, 0x4207
OPTIONS = 1 | 2 | 8  # PTRACE_O_TRACESYSGOOD, _TRACEFORK and _TRACECLONE
ALL_OF_THIS_THREAD = 0x40000000 | 0x20000000  # __WALL | __WNOTHREAD
AT_SYSTEM_CALL = signal.SIGTRAP | 0x80

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4


def seize(server):
    for thread in map(int, os.listdir(f"/proc/{server}/task")):
        if libc.ptrace(PTRACE_SEIZE, thread, 0, OPTIONS) == 0:
            libc.ptrace(PTRACE_INTERRUPT, thread, 0, 0)
        else:
            assert thread != server, f"cannot trace the server: {os.strerror(ctypes.get_errno())}"


def follow(server, start_client, is_time, strike):
    seize(server)
    client, stops = start_client(), 0
    while True:
        thread, status = os.waitpid(-1, ALL_OF_THIS_THREAD)
        if thread == client.pid and not os.WIFSTOPPED(status):
            client.returncode = os.waitstatus_to_exitcode(status)
            return client, stops // 2
        if not os.WIFSTOPPED(status):
            continue
        number = os.WSTOPSIG(status)
        if number == AT_SYSTEM_CALL:
            stops += 1  # one on the way in, and one on the way out
            if is_time(stops // 2):
                strike(client)
                return client, stops // 2
        is_signal = number != AT_SYSTEM_CALL and status >> 16 == 0
        libc.ptrace(PTRACE_SYSCALL, thread, 0, number if is_signal else 0)


def trace(server, start_client, is_time, strike):
    """Calls `strike(client)` once `is_time(system_calls)`, unless the client has ended by then.

    Returns the client, and how many system calls the server made until then.
    """
    with ThreadPoolExecutor(1) as thread:  # whose end lets the server go
        return thread.submit(follow, server, start_client, is_time, strike).result()
