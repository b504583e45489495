package testkit

import "runtime"

// LiveHeap returns the bytes in use. It leaves out the scratch that waits in pools, which two collections free.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
