package keeper

import (
	"cmp"
	"os"

	"github.com/muster-cluster/muster/agent/node/sandbox"
)

// openStdin returns the program's end of its input. The keeper holds the other open until the input is complete,
// and kills the program if it is cut off. Otherwise that would take a part for the whole, and might commit it.
func (k *keeper) openStdin(c *container, stdin *sandbox.Stdin) (*os.File, error) {
	read, noRead := stdin.Data.Open(os.O_RDONLY)
	write, noWrite := stdin.Data.Open(os.O_WRONLY)
	complete, noNews := stdin.Complete.Open(os.O_RDONLY)
	if err := cmp.Or(noRead, noWrite, noNews); err != nil {
		read.Close()
		write.Close()
		complete.Close()
		return nil, err
	}
	c.stdin = write
	go func() { // it ends with the agent's session
		defer complete.Close()
		n, _ := complete.Read(make([]byte, 1))
		k.tasks <- func() {
			if n > 0 || c.game != nil { // a game may be held
				write.Close()
			} else {
				c.kill("killed, since its input was cut off: its agent has restarted, or lost touch with the caller")
			}
		}
	}()
	return read, nil
}
