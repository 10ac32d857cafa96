package harness

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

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
