package runner

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"os/user"
	"strconv"
	"sync"

	"github.com/muster-cluster/muster/agent/node/keeper"
)

// UIDRange is the uids from First to Last, both included. The zero value has none.
type UIDRange struct{ First, Last int }

func (u UIDRange) String() string { return fmt.Sprintf("%d-%d", u.First, u.Last) }

func (u UIDRange) contains(uid int) bool { return u.First > 0 && uid >= u.First && uid <= u.Last }

// uidTable gives each application its own uid. The runner's lock guards it.
//
// Invariant: a uid is taken for as long as the node has any container that got it, even
// one that has ended. Otherwise the next owner could read the files that it left.
type uidTable struct {
	within  UIDRange
	uids    map[string]int
	holders map[int]map[string]bool
}

func newUIDTable(within UIDRange) *uidTable {
	return &uidTable{within: within, uids: map[string]int{}, holders: map[int]map[string]bool{}}
}

// take starts its search from the application's name, so that the uid is usually the same on every node and every day.
func (t *uidTable) take(c *container) (*keeper.Account, error) {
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
	c.Account = &keeper.Account{UID: uid, GID: uid, Name: "muster-" + c.Identity.Application}
	t.note(c)
	return c.Account, nil
}

// note records the uid that a container has, if it is from the range.
func (t *uidTable) note(c *container) {
	if c.Account == nil || !t.within.contains(c.Account.UID) {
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

var agentsName = sync.OnceValue(func() string {
	if own, err := user.Current(); err == nil {
		return own.Username
	}
	return ""
})

// loginName returns the name of the account that a program of the machine runs as, or "".
func loginName(account *keeper.Account) string {
	if account == nil {
		return agentsName()
	} else if account.Name != "" {
		return account.Name
	}
	if named, err := user.LookupId(strconv.Itoa(account.UID)); err == nil {
		return named.Username
	}
	return ""
}

// namedAccount finds one of the machine's accounts. It returns nil for the agent's own.
func namedAccount(name string, reserved UIDRange) (*keeper.Account, error) {
	lookup := user.Lookup
	if _, err := strconv.Atoi(name); err == nil {
		lookup = user.LookupId
	}
	found, err := lookup(name)
	if err != nil {
		return nil, fmt.Errorf("the node has no account %q: %w", name, err)
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	switch err := errors.Join(uidErr, gidErr); {
	case err != nil || uid == os.Geteuid():
		return nil, err
	case reserved.contains(uid):
		return nil, fmt.Errorf("account %q has uid %d, which is in -uid-range %s; move the range", name, uid, reserved)
	}
	account := &keeper.Account{UID: uid, GID: gid}
	groups, _ := found.GroupIds() // without them it has fewer rights, never more
	for _, group := range groups {
		if gid, err := strconv.Atoi(group); err == nil {
			account.Groups = append(account.Groups, gid)
		}
	}
	return account, nil
}
