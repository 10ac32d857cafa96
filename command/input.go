package command

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/muster-cluster/muster/rpc"
)

// inputIsUnreadFile reports whether standard input is a file with data, of which nobody has read any.
func inputIsUnreadFile() bool {
	info, err := os.Stdin.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	offset, err := os.Stdin.Seek(0, io.SeekCurrent)
	return err == nil && offset == 0
}

// interruptWait is ample for this process to learn of a signal that it has already been sent.
const interruptWait = 20 * time.Millisecond

// uninterrupted is an input whose end does not count if Ctrl-C has caused it, by ending the command before this one in a pipeline.
type uninterrupted struct{ *invocation }

func (u uninterrupted) Read(into []byte) (int, error) {
	n, err := u.stdin.Read(into)
	if errors.Is(err, io.EOF) && !rpc.Sleep(u.ctx, interruptWait) {
		return n, u.ctx.Err()
	}
	return n, err
}
