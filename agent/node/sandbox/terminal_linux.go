package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

// Console is the agent's side of a terminal that a process is about to get.
type Console struct {
	master, slave *os.File
	// For an image's program, the runtime makes the terminal and sends it to listener, which is in dir.
	listener *net.UnixListener
	dir      *os.File
}

// OpenConsole gives a spec a terminal. dir is closed to others, and is for a socket.
func OpenConsole(spec *Spec, size structs.TerminalSize, isExec bool, dir string) (c *Console, err error) {
	c, spec.Terminal = &Console{}, &Terminal{TerminalSize: size}
	if launcher.LookupEnv(spec.Env, "TERM") == "" {
		spec.Env = append(spec.Env, defaultTerm)
	}
	if spec.Image != nil && !isExec {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			c.dir, err = os.Open(dir)
		}
		if err == nil { // a socket's path is short
			spec.Terminal.Path = fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), c.dir.Fd(), rand.Text())
			c.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: spec.Terminal.Path})
		}
	} else if c.master, c.slave, err = pty.Open(); err == nil {
		spec.Terminal.Path, err = c.slave.Name(), pty.Setsize(c.master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns})
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("make its terminal: %w", err)
	}
	return c, nil
}

const defaultTerm = "TERM=xterm"

// Master is for once the process has started. It returns a file that has deadlines, and closes the console.
func (c *Console) Master() (*os.File, error) {
	defer c.Close()
	if c.listener != nil {
		if err := c.accept(); err != nil {
			return nil, fmt.Errorf("get its terminal: %w", err)
		}
	}
	fd, err := unix.FcntlInt(c.master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	_ = unix.SetNonblock(fd, true) // it fails only for a closed one
	return os.NewFile(uintptr(fd), "terminal"), nil
}

func (c *Console) accept() error {
	_ = c.listener.SetDeadline(time.Now().Add(time.Second)) // the runtime has called by now, if it ever will
	conn, err := c.listener.AcceptUnix()
	if err != nil {
		return err
	}
	defer conn.Close()
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 4096), control)
	messages, _ := unix.ParseSocketControlMessage(control[:n])
	for i := range messages {
		if fds, _ := unix.ParseUnixRights(&messages[i]); len(fds) == 1 {
			c.master = os.NewFile(uintptr(fds[0]), "terminal")
			return nil
		}
	}
	return cmp.Or(err, errors.New("the runtime has sent none"))
}

// Close may be called more than once.
func (c *Console) Close() {
	if c.listener != nil {
		c.listener.Close()
	}
	for _, file := range []*os.File{c.master, c.slave, c.dir} {
		file.Close()
	}
}

// Resize tells the processes on a terminal of its new size.
func Resize(master *os.File, size structs.TerminalSize) {
	if raw, err := master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // the terminal may have closed
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}
