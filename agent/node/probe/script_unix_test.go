//go:build unix

package probe

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestAScriptThatIsCutShortTakesItsChildrenAlong(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, timeOut := context.WithCancel(t.Context())
	defer timeOut()
	go Script{Args: []string{"/bin/sh", "-c", `"$0" hang >"$1" & wait`, os.Args[0], pipe}}.Try(ctx)

	// The child alone has the pipe's other end: it opens once the child runs, and closes when that dies.
	ended := make(chan error, 1)
	go func() {
		fromChild, err := os.Open(pipe)
		if timeOut(); err == nil {
			_, err = io.ReadAll(fromChild)
			fromChild.Close()
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		if err != nil {
			t.Fatal(err)
		}
	case <-time.After(waitLimit):
		t.Fatal("the script's child still runs")
	}
}
