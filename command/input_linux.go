package command

import (
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
)

// inputWaits reports whether standard input has data that is meant for this command. It takes none.
// What it shares with its parent is a script's own, as in a `while read` loop. A file that is still unread
// counts all the same, since some shells redirect their own input while a command runs.
func inputWaits() bool {
	waiting, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCINQ)
	return err == nil && waiting != 0 && !isTerminal(os.Stdin) && (inputIsUnreadFile() || !inputIsParents())
}

func inputIsParents() bool {
	own, err := os.Stdin.Stat()
	if err != nil {
		return false
	}
	parents, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", os.Getppid()))
	return err == nil && os.SameFile(own, parents)
}

// awaitPipeline returns once the command before this one in a shell's pipeline, if there is one, has written or ended. The shell waits for that anyway.
func awaitPipeline(ctx context.Context) {
	const pollMillis = 100
	own, err := os.Stdin.Stat()
	feedsThis := func(sibling int) bool {
		output, err := os.Stat(fmt.Sprintf("/proc/%d/fd/1", sibling))
		return err == nil && os.SameFile(own, output)
	}
	if err != nil || own.Mode()&os.ModeNamedPipe == 0 || !slices.ContainsFunc(proc.ChildrenOf(os.Getppid()), feedsThis) {
		return
	}
	for ready := 0; ready <= 0 && ctx.Err() == nil; {
		ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(os.Stdin.Fd()), Events: unix.POLLIN}}, pollMillis) // a signal interrupts it
	}
}
