package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent/runner"
	"github.com/muster-cluster/muster/structs"
)

// defaultUIDs lies above ordinary accounts and below the subordinate uids of /etc/subuid.
var defaultUIDs = runner.UIDRange{First: 70000, Last: 99999}

// Confinement is what containers may have of the machine.
type Confinement struct {
	// UIDs is empty on an agent whose containers run as itself.
	UIDs   runner.UIDRange
	Allows structs.Allowance
	// PassEnv holds those of the agent's variables that containers get.
	PassEnv map[string]string
}

func (c *Confinement) declareConfinement(fs *flag.FlagSet) {
	c.PassEnv = map[string]string{}
	fs.Func("uid-range", fmt.Sprintf("the `uids` that a root agent gives to applications (default %s)", defaultUIDs), into(&c.UIDs, parseUIDs))
	fs.Func("allow-user", "an `account` of this machine that containers may ask to run as; may be repeated", appendTo(&c.Allows.Users))
	fs.Func("pass-env", "the `name` of a variable of the agent's that containers get too; may be repeated", c.passEnv)
}

func parseUIDs(text string) (runner.UIDRange, error) {
	const least = 1000 // lower ones are the system's
	first, last, _ := strings.Cut(text, "-")
	low, lowErr := strconv.ParseInt(first, 10, 32)
	high, highErr := strconv.ParseInt(last, 10, 32)
	if lowErr != nil || highErr != nil || low < least || low > high {
		return runner.UIDRange{}, fmt.Errorf("write a range of uids from %d up that no account has, such as %s", least, defaultUIDs)
	}
	return runner.UIDRange{First: int(low), Last: int(high)}, nil
}

func (c *Confinement) passEnv(name string) error {
	if name == "" || name == "HOME" || strings.Contains(name, "=") || strings.HasPrefix(name, "MUSTER_") {
		return errors.New("give only a name, such as LANG; HOME and those that start with MUSTER_ cannot be passed")
	}
	if value, ok := os.LookupEnv(name); ok {
		c.PassEnv[name] = value
	}
	return nil
}

func isRoot() bool { return os.Geteuid() == 0 }

func (c *Confinement) completeConfinement(dev bool) error {
	switch given := c.UIDs != (runner.UIDRange{}); {
	case !isRoot() && (given || len(c.Allows.Users) > 0):
		return errors.New("only root can run containers as other users; start the agent as root, or drop -uid-range and -allow-user")
	case isRoot() && dev:
		c.Allows.Users = []string{structs.AnyUser}
	case isRoot():
		c.UIDs = cmp.Or(c.UIDs, defaultUIDs)
	}
	return nil
}
