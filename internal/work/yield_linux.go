package work

import "syscall"

// yieldCore lets any thread that waits for this core have it. It returns at once if there is none.
func yieldCore() { syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
