package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
)

const (
	// replaceArg follows the directory and the build among Main's arguments, if a proxy that is there is to hand over.
	replaceArg = "replace"
	// acceptRetry follows a failure to accept, such as for want of descriptors.
	acceptRetry = 100 * time.Millisecond
	// sweepInterval is also how long a new proxy waits for its first link.
	sweepInterval = time.Second
)

// Main runs a proxy until it has nothing left to do. Only this package starts one. Its goroutines end with the process.
func Main(args []string) error {
	if len(args) != 2 && (len(args) != 3 || args[2] != replaceArg) {
		return errors.New("a proxy is started by its agent, not by hand; run `muster agent`")
	}
	_ = os.WriteFile("/proc/self/comm", []byte("muster-proxy"), 0) // or ps shows "exe"
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGTERM)          // as the keeper does, it stays for the containers
	p := newProxy(Home{Dir: args[0], Build: args[1]}, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if isNeeded, err := p.begin(len(args) == 3); !isNeeded {
		return err
	}
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		_ = unix.Dup2(int(null.Fd()), 1) // that tells whoever started it; otherwise that waits a while
	}
	go p.fitThreads()
	go acceptAll(p.listener.AcceptUnix, func(conn *net.UnixConn) { go p.serveControl(&control{conn}) })
	for time.Sleep(sweepInterval); p.sweep(); {
		time.Sleep(sweepInterval)
	}
	return nil
}

// begin makes this the node's proxy, unless another is and may stay.
func (p *proxy) begin(replace bool) (isNeeded bool, err error) {
	lock := flock.New(filepath.Join(p.home.Dir, "lock"))
	if err := lock.Lock(); err != nil {
		return false, err
	}
	defer lock.Close()
	other, err := p.home.dial()
	if err == nil {
		var answer reply
		if answer, err = other.call(request{}); err == nil && (!replace || answer.Build == p.home.Build) {
			return false, nil
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			return false, fmt.Errorf("the node's proxy does not answer, and has its ports; kill it, and another starts: %w", err)
		}
	}
	// Links that come meanwhile wait for this proxy, and not for the one that is leaving.
	if p.listener, err = p.listen(err == nil, other); err != nil {
		return false, err
	}
	return true, nil
}

// listen first takes over from a predecessor, if there is one.
func (p *proxy) listen(hasPredecessor bool, predecessor *control) (*net.UnixListener, error) {
	next := p.home.socket() + ".next"
	_ = os.Remove(next) // one that is left keeps this from listening
	listener, err := proc.AtSocket(next, func(address *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", address) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the name that it was bound by is no longer valid
	if hasPredecessor {
		err = p.takeOver(predecessor)
	}
	if err == nil {
		err = os.Rename(next, p.home.socket())
	}
	if err == nil && hasPredecessor {
		err = send(predecessor, &reply{}, nil)
		p.predecessor = predecessor
	}
	return listener, err
}

// acceptAll returns when the listener is closed.
func acceptAll[C net.Conn](accept func() (C, error), serve func(C)) {
	for {
		switch conn, err := accept(); {
		case err == nil:
			serve(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptRetry)
		}
	}
}

func (p *proxy) serveControl(c *control) {
	defer p.dismiss(c)
	for p.admit(c) {
		r, files, err := receive[request](c)
		if err != nil {
			return
		} else if r.HandOver {
			p.handOver(c)
			continue
		}
		answer := reply{Build: p.home.Build}
		switch {
		case r.Set != nil:
			r.Set.files = files
			err = p.set(*r.Set, c)
		case r.Remove != nil:
			p.remove(*r.Remove)
		case r.Stats:
			answer.Stats = p.meters.take()
		}
		if p.forward(r); err != nil {
			answer.Error = err.Error()
		}
		if send(c, &answer, nil) != nil {
			return
		}
	}
}
