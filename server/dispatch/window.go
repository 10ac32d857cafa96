package dispatch

import (
	"sync/atomic"
	"time"
)

// Each message of new containers brings a report, and the scheduler can place faster than the leader can take those.
// So only windowNodes may owe one. The others' containers gather meanwhile, and then share a message and a report.
const (
	windowNodes = 256
	// slotTimeout is for a node that is slow to start them, or to read, which costs the leader nothing.
	slotTimeout = 500 * time.Millisecond
)

// slot is one stream's place in the window. Any goroutine may release it.
type slot struct {
	// window has a value for each slot that is held. Those that wait to send one get their turns in order.
	window chan struct{}
	held   atomic.Bool
	expiry *time.Timer
}

// hold follows a send to the window.
func (s *slot) hold() {
	if s.held.Store(true); s.expiry == nil {
		s.expiry = time.AfterFunc(slotTimeout, s.release)
	} else {
		s.expiry.Reset(slotTimeout)
	}
}

func (s *slot) release() {
	if s.held.Swap(false) {
		<-s.window
	}
}
