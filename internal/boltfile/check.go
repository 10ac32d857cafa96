package boltfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// checkArg is the first argument of a process that checks a file.
	checkArg = "check-bolt-file"
	// exitCannotCheck is its status when the machine is at fault, and not the file.
	exitCannotCheck = 3
	// A sound file is checked within these, and a sixteenth of its size. A cycle in its tree would take all the memory there is.
	maxStack = 1 << 20
	maxHeap  = 64 << 20
	// Its time is bounded too, far above what it needs.
	minTime        = 20 * time.Second
	bytesPerSecond = 4 << 20
)

// outOfThreads is how Go's runtime reports another such fault.
var outOfThreads = regexp.MustCompile(`failed to create new OS thread|pthread_create failed`)

// ErrDamaged is wrapped by the errors that are the file's fault.
var ErrDamaged = errors.New("its pages do not form a tree")

// Check walks the whole of a file that nothing has open. It does so in a second run of this
// program, since Bolt meets a damaged page with a crash that no caller can recover from.
func Check(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.Discard, file) // so that the check's time limit does not depend on the disk
	if file.Close(); err != nil {
		return err
	}
	if size == 0 {
		return fmt.Errorf("%w (the file is empty)", ErrDamaged)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), minTime+time.Duration(size/bytesPerSecond)*time.Second)
	defer cancel()
	checker := exec.CommandContext(ctx, self, checkArg, path)
	checker.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	output, err := checker.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(cmp.Or(string(output), "the walk does not end"), "\n")
		if (exit.Exited() || ctx.Err() != nil) && exit.ExitCode() != exitCannotCheck && !outOfThreads.Match(output) {
			err = ErrDamaged
		}
		return fmt.Errorf("%w (%.200s)", err, reason)
	}
	return err
}

func init() {
	if len(os.Args) != 3 || os.Args[1] != checkArg {
		return
	}
	debug.SetMaxStack(maxStack)
	if err := walk(os.Args[2]); err != nil {
		fmt.Println(err)
		if errors.As(err, new(syscall.Errno)) || errors.Is(err, bolterrors.ErrTimeout) {
			os.Exit(exitCannotCheck)
		}
		os.Exit(1)
	}
	os.Exit(0)
}

func walk(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	go limitHeap(maxHeap + uint64(info.Size())/16) // it ends with the process
	options := &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second}
	if runtime.GOOS == "linux" { // so that a damaged offset is sure to fault, and reads no other memory
		options.InitialMmapSize = int(min(info.Size()+math.MaxUint32, math.MaxInt/2))
	}
	db, err := bbolt.Open(path, 0, options)
	if options.InitialMmapSize = 0; errors.Is(err, syscall.ENOMEM) { // its address space is limited
		db, err = bbolt.Open(path, 0, options)
	}
	if err != nil {
		return err
	}
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("the file is cut short")
		}
		if err := <-tx.Check(); err != nil {
			return err
		}
		// That passes over values, and buckets that are small enough to lie within another's page.
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(key, value []byte) error {
				Checksum(key, value)
				return nil
			})
		})
	})
}

func limitHeap(most uint64) {
	for stats := new(runtime.MemStats); stats.HeapAlloc <= most; time.Sleep(20 * time.Millisecond) {
		runtime.ReadMemStats(stats)
	}
	panic("a page leads to more than the file can hold")
}
