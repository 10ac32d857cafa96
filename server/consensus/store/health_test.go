//go:build unix

package store

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/internal/testutil"
)

// startWrite runs a write each of whose tries has the outcome that the test sends.
func startWrite(h *health) (outcomes chan<- error, returned <-chan error) {
	tries := make(chan error)
	return tries, inBackground(func() error { return h.persist("raft.db", func() error { return <-tries }) })
}

func awaitTrouble(t *testing.T, h *health, well *Condition, want string) {
	t.Helper()
	if <-well.Over; !strings.Contains(fmt.Sprint(h.Condition().Err), want) {
		t.Fatalf("the condition is %v, want %q", h.Condition().Err, want)
	}
}

func TestWriteWaitsForRoom(t *testing.T) {
	t.Parallel()
	h := newHealth("raft")
	run(t, h)
	well := h.Condition()
	outcomes, returned := startWrite(h)
	outcomes <- syscall.ENOSPC
	awaitTrouble(t, h, well, "raft.db is full")
	outcomes <- fmt.Errorf("file resize error: %s", syscall.EDQUOT.Error())
	outcomes <- nil
	if <-returned != nil || h.Condition().Err != nil {
		t.Errorf("with room, the condition is %v", h.Condition().Err)
	}
}

func TestServerCanStopWhileItsDiskIsFull(t *testing.T) {
	t.Parallel()
	h := newHealth("raft")
	ended, stop := run(t, h)
	stop()
	testutil.Must(t, <-ended)
	if h.persist("raft.db", func() error { return syscall.ENOSPC }) == nil {
		t.Error("the write succeeded")
	}
	<-h.Failed()
}

func TestSlowWriteIsAStallUntilItEnds(t *testing.T) {
	t.Parallel()
	h := newHealth("raft")
	h.stallAfter = time.Millisecond
	run(t, h)
	well := h.Condition()
	outcomes, returned := startWrite(h)
	awaitTrouble(t, h, well, "raft.db has stalled")
	outcomes <- nil
	if <-returned != nil || h.Condition().Err != nil {
		t.Errorf("after the write, the condition is %v", h.Condition().Err)
	}
}

// slowWatermark's writes last until the disk counts as stalled.
type slowWatermark struct {
	watermark
	health *health
}

func (w slowWatermark) Set(boltfile.Position) {
	for condition := w.health.Condition(); condition.Err == nil; condition = w.health.Condition() {
		<-condition.Over
	}
}

func TestDiskThatStopsJustAfterACommitIsAStall(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	log := s.Votes.(*boltLog)
	log.watermark, s.stallAfter = slowWatermark{log.watermark, s.health}, time.Millisecond
	testutil.Must(t, s.Votes.SetUint64([]byte("term"), 1))
	appendEntries(t, s, 1, 1, 1)
	testutil.Must(t, s.Condition().Err)
}

func TestOtherFaultStopsTheServer(t *testing.T) {
	t.Parallel()
	h := newHealth("raft")
	ended, _ := run(t, h)
	outcomes, returned := startWrite(h)
	outcomes <- syscall.EIO
	if err := <-ended; <-returned == nil || !strings.Contains(fmt.Sprint(err), "cannot write raft.db: "+syscall.EIO.Error()) {
		t.Errorf("Run = %v", err)
	}
}
