package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// defaultUIDs lies above ordinary accounts and below the subordinate uids of /etc/subuid.
var defaultUIDs = sandbox.IDRange{First: 70000, Last: 99999}

// defaultSubIDs lies above what /etc/subuid and systemd hand out, and has a block for each of defaultUIDs.
var defaultSubIDs = sandbox.IDRange{First: 1 << 31, Last: 1<<32 - sandbox.SubIDCount - 1}

// Confinement is what containers may have of the machine.
type Confinement struct {
	// UIDs is empty on an agent whose containers run as itself.
	UIDs   sandbox.IDRange
	SubIDs sandbox.IDRange
	Allows structs.Allowance
	// Runtime is the path of runc or crun, or "" if there is neither.
	Runtime string
	// PassEnv holds those of the agent's variables that containers get.
	PassEnv map[string]string
}

func (c *Confinement) declareConfinement(fs *flag.FlagSet) {
	c.PassEnv = map[string]string{}
	fs.Func("uid-range", fmt.Sprintf("the `uids` that a root agent gives to applications (default %s)", defaultUIDs), into(&c.UIDs, parseUIDs))
	fs.Func("subuid-range", fmt.Sprintf("the `ids` of images' other users, 65536 for each application (default %s)", defaultSubIDs), into(&c.SubIDs, parseSubIDs))
	fs.Func("allow-user", "an `account` of this machine that containers may ask to run as; may be repeated", appendTo(&c.Allows.Users))
	fs.Func("allow-image-user", "an `account` of an image, such as root, that containers may ask to run as with no user namespace; may be repeated", appendTo(&c.Allows.ImageUsers))
	fs.Func("allow-path", "a `directory` under which containers may mount and use file URLs, or QUEUE:DIRECTORY to tie it to a queue; may be repeated", c.allowPath)
	fs.StringVar(&c.Runtime, "oci-runtime", "", "the `program` that runs images (default runc, or else crun, from PATH)")
	fs.Func("pass-env", "the `name` of a variable of the agent's that containers get too; may be repeated", c.passEnv)
}

func parseUIDs(text string) (sandbox.IDRange, error) {
	const least = 1000 // lower ones are the system's
	first, last, _ := strings.Cut(text, "-")
	low, lowErr := strconv.ParseInt(first, 10, 32)
	high, highErr := strconv.ParseInt(last, 10, 32)
	if lowErr != nil || highErr != nil || low < least || low > high {
		return sandbox.IDRange{}, fmt.Errorf("write a range of uids from %d up that no account has, such as %s", least, defaultUIDs)
	}
	return sandbox.IDRange{First: int(low), Last: int(high)}, nil
}

func parseSubIDs(text string) (sandbox.IDRange, error) {
	first, last, _ := strings.Cut(text, "-")
	low, lowErr := strconv.ParseUint(first, 10, 32)
	high, highErr := strconv.ParseUint(last, 10, 32)
	if lowErr != nil || highErr != nil || low < sandbox.SubIDCount || high < low+sandbox.SubIDCount-1 || high == math.MaxUint32 {
		return sandbox.IDRange{}, fmt.Errorf("write a range of at least %d ids, from %[1]d up, that no account has, such as %s", sandbox.SubIDCount, defaultSubIDs)
	}
	return sandbox.IDRange{First: int(low), Last: int(high)}, nil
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

func (c *Confinement) allowPath(text string) error {
	queue, path, _ := strings.Cut(text, ":")
	switch {
	case filepath.IsAbs(text):
		c.Allows.Paths = append(c.Allows.Paths, filepath.Clean(text))
	case !filepath.IsAbs(path):
		return errors.New("give a full path, such as /srv/data, or a queue and one, such as eng:/srv/eng")
	case structs.ValidateQueueName(queue) != nil:
		return fmt.Errorf("%q cannot name a queue; give one queue each time, as in eng.batch:/srv/eng", queue)
	default:
		c.Allows.Ties = append(c.Allows.Ties, structs.Tie{Path: filepath.Clean(path), Queue: queue})
	}
	for _, tie := range c.Allows.Ties {
		if slices.Contains(c.Allows.Paths, tie.Path) {
			return fmt.Errorf("%s is both open to all and tied to queue %s; drop one of them", tie.Path, tie.Queue)
		}
	}
	return nil
}

func isRoot() bool { return os.Geteuid() == 0 }

func (c *Config) completeConfinement() error {
	switch given := cmp.Or(c.UIDs, c.SubIDs) != (sandbox.IDRange{}) || len(c.Allows.Users)+len(c.Allows.ImageUsers) > 0 || c.Runtime != ""; {
	case !isRoot() && given:
		return errors.New("-uid-range, -subuid-range, -allow-user, -allow-image-user and -oci-runtime are for an agent that runs as root; drop them, or start it as root")
	case isRoot() && c.Dev:
		c.Allows.Users, c.Allows.ImageUsers = []string{structs.AnyUser}, []string{structs.AnyUser}
	case isRoot():
		c.UIDs = cmp.Or(c.UIDs, defaultUIDs)
	}
	if c.SubIDs = cmp.Or(c.SubIDs, defaultSubIDs); c.UIDs.First <= c.SubIDs.Last && c.SubIDs.First <= c.UIDs.Last {
		return fmt.Errorf("-uid-range %s overlaps -subuid-range %s; move one", c.UIDs, c.SubIDs)
	}
	if c.Dev {
		c.Allows.Paths = structs.Roots{"/"}
		return c.findRuntime()
	}
	return cmp.Or(c.checkOutOfReach("-data-dir", c.DataDir), c.checkOutOfReach("-key-file", c.KeyFile),
		c.checkOutOfReach("-snapshot-dir", c.Backups.Dir), c.findRuntime())
}

// checkOutOfReach refuses an -allow-path over or within a secret, since the agent opens such paths with its own rights.
func (c *Confinement) checkOutOfReach(flag, secret string) error {
	all := c.Allows.PathsOf("")
	for _, root := range slices.Concat(all.Open, all.Closed) {
		a, b := hostpath.Real(root), hostpath.Real(secret)
		if secret != "" && (structs.Roots{a}.Of(b) != "" || structs.Roots{b}.Of(a) != "") {
			return fmt.Errorf("-allow-path %s would show containers %s %s; allow a directory apart from it", root, flag, secret)
		}
	}
	return nil
}

func (c *Confinement) findRuntime() (err error) {
	if c.Runtime != "" {
		if c.Runtime, err = exec.LookPath(c.Runtime); err != nil {
			return fmt.Errorf("-oci-runtime: %w", err)
		}
		c.Runtime, err = filepath.Abs(c.Runtime)
		return err
	}
	for _, name := range []string{"runc", "crun"} {
		if path, err := exec.LookPath(name); err == nil && isRoot() {
			c.Runtime = cmp.Or(c.Runtime, path)
		}
	}
	return nil
}
