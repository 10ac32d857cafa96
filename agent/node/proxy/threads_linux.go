package proxy

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	threadsInterval = 100 * time.Millisecond
	// headroom is how many times more threads it keeps than are busy.
	headroom = 2
)

// fitThreads has the number of threads that run Go code follow the load. With spare ones, each small message
// wakes one to look for work, which costs more than the message does. It never returns.
func (p *proxy) fitThreads() {
	most, threads := runtime.GOMAXPROCS(1), 1
	cpu := func() time.Duration {
		var usage unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it cannot fail for the process itself
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for pause := threadsInterval; ; {
		began, before := time.Now(), cpu()
		time.Sleep(pause)
		busy := float64(cpu()-before) / float64(time.Since(began))
		// It grows at once, and shrinks by one at a time.
		threads = min(max(int(busy*headroom)+1, threads-1), most)
		if runtime.GOMAXPROCS(threads); p.open.Load() > 0 {
			pause = threadsInterval
		} else {
			pause = sweepInterval
		}
	}
}
