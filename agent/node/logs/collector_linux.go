package logs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

const (
	// pipesName is closed to others, so that the pipes in it can be open to whichever user the container becomes.
	pipesName = "pipes"
	// PipeBytes is what a container can write to each stream while nothing collects it.
	PipeBytes = 1 << 20
	// A container's output is read at up to bytesPerSecond, after a burst of as much. It then waits, and loses nothing.
	bytesPerSecond = 16 << 20
	// leastCharged is what a read counts for, so that a flood of small writes is gathered into fewer records.
	leastCharged = 4 << 10
)

var buffers = sync.Pool{New: func() any { return new([MaxRecordBytes]byte) }}

func pipePath(dir string, stream Stream) string {
	return filepath.Join(dir, pipesName, untimedNames[stream])
}

// MakePipes returns a new container's stdout and stderr. They are open for reading too, so that
// it gets no SIGPIPE while it has no collector, and they have names, so that the next can find them.
func MakePipes(dir string, enlarged bool) (ends [2]*os.File, err error) {
	pipes := filepath.Join(dir, pipesName)
	if err = os.Mkdir(pipes, 0o700); errors.Is(err, os.ErrExist) { // a sidecar has run before
		err = cmp.Or(os.RemoveAll(pipes), os.Mkdir(pipes, 0o700))
	}
	if err != nil {
		return ends, err
	}
	for i := range ends {
		if ends[i], err = makePipe(pipePath(dir, Stream(i)), enlarged); err != nil {
			ends[Stdout].Close()
			break
		}
	}
	return ends, err
}

func makePipe(path string, enlarged bool) (*os.File, error) {
	if err := errors.Join(unix.Mkfifo(path, 0o600), os.Chmod(path, 0o666)); err != nil {
		return nil, err
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	if enlarged {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, PipeBytes) // past the user's quota it has the usual size
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Collector copies what a container writes to its pipes into its log.
type Collector struct {
	pipes   [2]*os.File
	failed  func(error)
	stop    context.CancelFunc
	running sync.WaitGroup

	mu  sync.Mutex
	log *Writer
	// paidUntil is when what has been read would have been, at the full rate.
	paidUntil time.Time
}

// Collect works until Close. It fails with fs.ErrNotExist if the container has no pipes. failed is told of output that is lost.
func Collect(dir string, limit structs.Bytes, failed func(error)) (*Collector, error) {
	log, err := OpenWriter(dir, limit)
	if err != nil {
		return nil, err
	}
	c := &Collector{log: log, failed: failed}
	for i := range c.pipes {
		// For writing too, so that there is no end of file between one writer and the next.
		if c.pipes[i], err = os.OpenFile(pipePath(dir, Stream(i)), os.O_RDWR|unix.O_NONBLOCK, 0); err != nil {
			c.pipes[Stdout].Close()
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	for i := range c.pipes {
		c.running.Go(func() { c.follow(ctx, Stream(i)) })
	}
	return c, nil
}

func (c *Collector) follow(ctx context.Context, stream Stream) {
	pipe, _ := c.pipes[stream].SyscallConn() // it fails only for a nil file
	var n int
	copySome := func(fd uintptr) bool {
		n = c.copy(fd, stream)
		return n > 0
	}
	for pipe.Read(copySome) == nil {
		if wait := c.charge(n); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
		}
	}
}

// copy does not wait. It holds a buffer only meanwhile, so that a quiet container costs none.
func (c *Collector) copy(fd uintptr, stream Stream) int {
	buffer := buffers.Get().(*[MaxRecordBytes]byte)
	defer buffers.Put(buffer)
	c.mu.Lock()
	defer c.mu.Unlock()
	n, _ := syscall.Read(int(fd), buffer[:]) // it fails only when there is nothing to read
	if n > 0 {
		if err := c.log.Write(stream, structs.TimeOf(time.Now()), buffer[:n]); err != nil {
			c.failed(err)
		}
	}
	return max(n, 0)
}

func (c *Collector) charge(bytes int) (wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if burst := now.Add(-time.Second); c.paidUntil.Before(burst) {
		c.paidUntil = burst
	}
	c.paidUntil = c.paidUntil.Add(time.Duration(max(bytes, leastCharged)) * time.Second / bytesPerSecond)
	return c.paidUntil.Sub(now)
}

// Close takes in what is left in the pipes. Their names go with the container's directory.
func (c *Collector) Close() {
	c.stop()
	for _, pipe := range c.pipes {
		_ = pipe.SetReadDeadline(time.Now()) // it fails only for a closed one
	}
	c.running.Wait()
	for i, pipe := range c.pipes {
		raw, _ := pipe.SyscallConn()
		_ = raw.Control(func(fd uintptr) {
			// A process that has escaped its container may write for ever.
			for left, n := PipeBytes, 1; left > 0 && n > 0; left -= max(n, leastCharged) {
				n = c.copy(fd, Stream(i))
			}
		})
		pipe.Close()
	}
	if err := c.log.Close(); err != nil {
		c.failed(err)
	}
}
