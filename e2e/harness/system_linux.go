package harness

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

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
