package harness

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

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
