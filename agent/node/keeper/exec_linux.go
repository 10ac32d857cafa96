package keeper

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/muster-cluster/muster/structs"
)

// firstVictim is the highest oom_score_adj.
const firstVictim = "1000"

// Guest is a command that runs beside a container: as its user, in its directory and
// within its limits. It is the caller's child, and not the keeper's.
type Guest struct{ process *os.Process }

// Exec starts a guest of a live container. It returns an exit instead if the command cannot be run.
func (s Store) Exec(host Record, launch *Launch, stdin, stdout, stderr *os.File) (*Guest, *structs.Exit) {
	pid, conn, err := forkLauncher(launch, stdin, stdout, stderr)
	if err != nil {
		return nil, exitFor(err)
	}
	process, _ := os.FindProcess(pid) // it cannot fail on Linux
	guest := &Guest{process}
	// At the memory limit the kernel would otherwise kill the largest process, which may be a match.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte(firstVictim), 0) // it may have died
	o := s.ordersFor(launch, host.Cgroup)
	o.Guest = true
	if failure := o.give(conn); failure != nil {
		guest.Wait()
		return nil, failure
	}
	return guest, nil
}

// Wait returns how the guest ended.
func (g *Guest) Wait() structs.Exit {
	state, err := g.process.Wait()
	if err != nil {
		return unseen(err.Error())
	}
	return exitOf(state.Sys().(syscall.WaitStatus))
}

// HangUp signals the guest and its process group as a closed terminal would.
func (g *Guest) HangUp() { g.signal(syscall.SIGHUP) }

// Kill follows a HangUp that was ignored.
func (g *Guest) Kill() { g.signal(syscall.SIGKILL) }

func (g *Guest) signal(sig syscall.Signal) {
	if err := g.process.Signal(syscall.Signal(0)); !errors.Is(err, os.ErrProcessDone) {
		_ = syscall.Kill(-g.process.Pid, sig) // it fails only if there is nobody left to signal
	}
}
