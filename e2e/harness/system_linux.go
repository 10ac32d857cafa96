package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/keeper"
)

const sigStop, SigCont = syscall.SIGSTOP, syscall.SIGCONT

func OwnProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func SignalGroup(leader int, signal syscall.Signal) error { return syscall.Kill(-leader, signal) }

func checkStopped(pid int) error {
	dir := fmt.Sprintf("/proc/%d/task", pid)
	threads, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, thread := range threads {
		if !strings.Contains(ReadText(filepath.Join(dir, thread.Name(), "status")), "\nState:\tT") {
			return fmt.Errorf("thread %s of process %d still runs", thread.Name(), pid)
		}
	}
	return nil
}

// removeCgroupsIn does for the containers under dir what their keepers would have, had they not been killed.
func removeCgroupsIn(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || entry.Name() != "containers" {
			return nil
		}
		store, err := keeper.OpenStore(filepath.Dir(path))
		if err != nil {
			return fs.SkipDir
		}
		records, _ := store.Records() // at worst, empty cgroups stay behind
		for _, record := range records {
			for giveUp := time.Now().Add(WaitLimit); !record.Ended() && record.Cgroup.Destroy() != nil && time.Now().Before(giveUp); {
				time.Sleep(5 * time.Millisecond)
			}
		}
		return fs.SkipDir
	})
}

// unmountAllIn is for the disks of a test that did not get to its clean-up.
func unmountAllIn(dir string) {
	for mount := range strings.Lines(ReadText("/proc/self/mounts")) {
		if point := strings.Fields(mount)[1]; strings.HasPrefix(point, dir+"/") {
			_ = syscall.Unmount(point, syscall.MNT_DETACH) // at worst, it stays behind
		}
	}
}

// Terminal is a pseudo-terminal with a program on it. Writing to it is typing.
type Terminal struct {
	*os.File
	// Closed is closed once the program has ended, and all its output has been read.
	Closed     chan struct{}
	transcript string
}

func OpenTerminal(t *testing.T, env []string, argv ...string) *Terminal {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	Must(t, err)
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	Must(t, cmp.Or(err, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)))
	line, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	Must(t, err)
	defer line.Close()
	term := &Terminal{File: keyboard, Closed: make(chan struct{}), transcript: WriteFile(t, "terminal", "")}
	screen, err := os.Create(term.transcript)
	Must(t, err)

	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = Sandbox(t), line, line, line
	cmd.Env = append([]string{"TERM=xterm", "HOME=" + Sandbox(t), "PATH=" + filepath.Dir(MusterBinary) + ":" + os.Getenv("PATH")}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	Must(t, cmd.Start())
	go func() {
		defer close(term.Closed)
		defer keyboard.Close()
		defer screen.Close()
		_, _ = io.Copy(screen, keyboard) // it ends with an error, when the program does
		_ = cmd.Wait()                   // only the output counts
	}()
	return term
}

func (term *Terminal) Screen() string { return ReadText(term.transcript) }

func MountSmallDisk(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(Sandbox(t), name)
	Must(t, os.Mkdir(dir, 0o755))
	Must(t, unix.Mount("muster-test", dir, "tmpfs", 0, "size=48m,mode=755"))
	t.Cleanup(func() {
		KillProcessesIn(dir)
		removeCgroupsIn(dir)
		_ = os.WriteFile(dir+"-keeper.log", []byte(ReadText(dir+"/work/keeper.log")), 0o644) // so that it is reviewed with the rest
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			t.Errorf("unmount %s: %v", dir, err)
		}
	})
	return dir
}

// FillUp is for a directory that MountSmallDisk made.
func FillUp(t testing.TB, dir string) {
	t.Helper()
	ballast, err := os.Create(dir + "/ballast")
	Must(t, err)
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatal(err)
	}
}

func MakeRoom(t testing.TB, dir string) { Must(t, os.Remove(dir+"/ballast")) }

// MountFor mounts a file system for the length of a test, and returns where.
func MountFor(t testing.TB, args ...string) string {
	t.Helper()
	dir := OpenDir(t, Sandbox(t), "disk")
	Invocation{Binary: "mount"}.OK(t, append(args, dir)...)
	t.Cleanup(func() {
		KillProcessesIn(dir) // once it is detached, they cannot be found by their paths
		Must(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	return dir
}
