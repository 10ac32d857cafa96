package runner

import (
	"fmt"
	"hash/fnv"

	"github.com/muster-cluster/muster/agent/node/sandbox"
)

// uidTable gives each application its own uid. The runner's lock guards it.
//
// Invariant: a uid is taken for as long as the node has any container that got it, even
// one that has ended. Otherwise the next owner could read the files that it left.
type uidTable struct {
	within  sandbox.UIDRange
	uids    map[string]int
	holders map[int]map[string]bool
}

func newUIDTable(within sandbox.UIDRange) *uidTable {
	return &uidTable{within: within, uids: map[string]int{}, holders: map[int]map[string]bool{}}
}

// take starts its search from the application's name, so that the uid is usually the same on every node and every day.
func (t *uidTable) take(c *container) (*sandbox.Account, error) {
	uid, ok := t.uids[c.Identity.Application]
	if size := t.within.Last - t.within.First + 1; !ok {
		hash := fnv.New32a()
		hash.Write([]byte(c.Identity.Application))
		for i, start := 0, int(hash.Sum32()>>1)%size; i < size && !ok; i++ {
			uid = t.within.First + (start+i)%size
			ok = t.holders[uid] == nil
		}
	}
	if !ok {
		return nil, fmt.Errorf("other applications have every uid in -uid-range %s; widen it", t.within)
	}
	c.Account = &sandbox.Account{UID: uid, GID: uid, Name: "muster-" + c.Identity.Application}
	t.note(c)
	return c.Account, nil
}

// note records the uid that a container has, if it is from the range.
func (t *uidTable) note(c *container) {
	if c.Account == nil || !t.within.Contains(c.Account.UID) {
		return
	}
	uid := c.Account.UID
	if t.holders[uid] == nil {
		t.holders[uid] = map[string]bool{}
	}
	t.uids[c.Identity.Application], t.holders[uid][c.id()] = uid, true
}

func (t *uidTable) release(c *container) {
	uid := t.uids[c.Identity.Application]
	if delete(t.holders[uid], c.id()); len(t.holders[uid]) == 0 {
		delete(t.holders, uid)
		delete(t.uids, c.Identity.Application)
	}
}
