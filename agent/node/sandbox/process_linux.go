package sandbox

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/staticelf"
	"github.com/muster-cluster/muster/structs"
)

// smallLauncher is the launcher of programs as an executable in memory, or nil if this machine can have none.
var smallLauncher = sync.OnceValue(func() *os.File {
	const name, flags = "muster-launcher", unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	fd, err := unix.MemfdCreate(name, flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3 every such file can be run
		fd, err = unix.MemfdCreate(name, flags)
	}
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(staticelf.Wrap(launcher.Code()))
	_, unsealed := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SEAL|unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	if cmp.Or(err, unsealed) != nil || launcher.Code() == nil {
		file.Close()
		return nil
	}
	return file
})

// smallLauncherRefused is set once a security policy has kept it from running.
var smallLauncherRefused atomic.Bool

// forkSmall returns 0 if this binary has to stand in. That also reports any failure that is not the small one's own.
func forkSmall(attr syscall.ProcAttr) (pid int) {
	if smallLauncher() == nil || smallLauncherRefused.Load() {
		return 0
	}
	attr.Files = append(attr.Files[:launcher.SpareFD:launcher.SpareFD], smallLauncher().Fd())
	pid, err := syscall.ForkExec(launcher.SparePath, []string{os.Args[0], "keeper", launcher.Arg}, &attr)
	if errors.Is(err, os.ErrPermission) {
		smallLauncherRefused.Store(true)
	}
	return pid
}

// runProgram has a launcher become a program of the machine.
func (l *Launcher) runProgram(o *orders) *structs.Exit {
	own := launcher.Orders{
		Argv: o.Argv, Env: o.Env, Home: o.Dir.Home(), WorkDir: resolve(o.Dir.Home(), o.WorkDir), Cgroups: o.Cgroup.Entrances(), Account: o.Account,
		Terminal: cmp.Or(o.Terminal, &Terminal{}).Path,
	}
	for _, v := range o.Volumes {
		if !o.linksVolumes() {
			own.Binds = append(own.Binds, launcher.Bind{Source: v.Source, InHome: v.Path})
		}
	}
	var err error
	if own.Covers, err = o.Dir.accountFiles(o.Account); err != nil {
		return cannotStart(err)
	}
	calls := own.Calls()
	data, err := calls.Encode()
	if err == nil {
		err = calls.Explain(l.exchange(data))
	}
	if err != nil {
		return cannotStart(err)
	}
	return nil
}

func cannotStart(err error) *structs.Exit {
	if errors.Is(err, launcher.ErrNoProgram) {
		return &structs.Exit{Code: launcher.ExitNotFound, Message: err.Error()}
	}
	return &structs.Exit{Code: ExitCannotStart, Message: err.Error()}
}
