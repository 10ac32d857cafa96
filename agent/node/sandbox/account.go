package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"sync"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
)

// Account is who a container runs as.
type Account = launcher.Account

// SubIDCount is how many ids an application has in its user namespace.
const SubIDCount = launcher.SubIDCount

// IDRange is the uids or gids from First to Last, both included. The zero value has none.
type IDRange struct{ First, Last int }

func (u IDRange) String() string { return fmt.Sprintf("%d-%d", u.First, u.Last) }

// Contains reports whether the uid is in the range.
func (u IDRange) Contains(uid int) bool { return u.First > 0 && uid >= u.First && uid <= u.Last }

var agentsName = sync.OnceValue(func() string {
	if own, err := user.Current(); err == nil {
		return own.Username
	}
	return ""
})

// loginName returns the name of the account that a program of the machine runs as, or "".
func loginName(account *Account) string {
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
func namedAccount(name string, reserved IDRange) (*Account, error) {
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
	case reserved.Contains(uid):
		return nil, fmt.Errorf("account %q has uid %d, which is in -uid-range %s; move the range", name, uid, reserved)
	}
	account := &Account{UID: uid, GID: gid}
	groups, _ := found.GroupIds() // without them it has fewer rights, never more
	for _, group := range groups {
		if gid, err := strconv.Atoi(group); err == nil {
			account.Groups = append(account.Groups, gid)
		}
	}
	return account, nil
}
