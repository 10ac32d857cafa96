//go:build unix

package probe

import (
	"os/exec"
	"syscall"
)

// ownGroup has a command start a process group, and returns a function that kills what is left of that.
func ownGroup(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // it fails only if nothing is left
}
