package claims

import (
	"time"

	"github.com/muster-cluster/muster/structs"
)

// answerTimeout is how long a keeper has to answer an offer. It is far more than a busy
// node takes, since a server that accepted too late has to be replaced.
const answerTimeout = 3 * time.Second

type pending struct {
	claimID, node string
	due           time.Time
}

// offers times the offers that keepers have yet to answer, by container.
type offers struct {
	open, withdrawn map[string]pending
	// doubts counts each node's withdrawn offers. Until it has answered those, it gets no more.
	doubts map[string]int
}

func newOffers() offers {
	return offers{open: map[string]pending{}, withdrawn: map[string]pending{}, doubts: map[string]int{}}
}

// note takes in a container's offer, which may be nil.
func (o offers) note(c structs.Identity, offer *structs.ClaimOffer, now time.Time) {
	if was, doubted := o.withdrawn[c.ID]; doubted {
		delete(o.withdrawn, c.ID)
		if o.doubts[was.node]--; o.doubts[was.node] == 0 {
			delete(o.doubts, was.node)
		}
	}
	switch {
	case offer == nil:
		delete(o.open, c.ID)
	case offer.Withdrawn:
		delete(o.open, c.ID)
		o.withdrawn[c.ID] = pending{node: c.Node}
		o.doubts[c.Node]++
	case o.open[c.ID].claimID != offer.ClaimID:
		o.open[c.ID] = pending{claimID: offer.ClaimID, due: now.Add(answerTimeout)}
	}
}

func (o offers) awaited() bool { return len(o.open) > 0 }

// overdue returns the ClaimIDs of some of the offers that have waited too long.
func (o offers) overdue(now time.Time) (claimIDs []string) {
	for _, offer := range o.open {
		if now.After(offer.due) && len(claimIDs) < maxOffers {
			claimIDs = append(claimIDs, offer.claimID)
		}
	}
	return claimIDs
}
