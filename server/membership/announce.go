package membership

import (
	"time"

	"github.com/muster-cluster/muster/rpc"
)

// Gossip may miss a member, so the news is sent more than once.
const (
	announcements = 4
	announceGap   = time.Second
)

// Announce tells the agents of the new leader. Those that wait on a frozen one have no other way to learn of it soon.
func (l *Leader) Announce() {
	for range announcements {
		if l.Failed("announce its lead", l.Gossip.AnnounceLead()); !rpc.Sleep(l.Ctx, announceGap) {
			return
		}
	}
}
