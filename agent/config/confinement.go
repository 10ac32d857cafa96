package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// defaultUIDs lies above ordinary accounts and below the subordinate uids of /etc/subuid.
var defaultUIDs = sandbox.UIDRange{First: 70000, Last: 99999}

// Confinement is what containers may have of the machine.
type Confinement struct {
	// UIDs is empty on an agent whose containers run as itself.
	UIDs   sandbox.UIDRange
	Allows structs.Allowance
	// Runtime is the path of runc or crun, or "" if there is neither.
	Runtime string
	// PassEnv holds those of the agent's variables that containers get.
	PassEnv map[string]string
}

func (c *Confinement) declareConfinement(fs *flag.FlagSet) {
	c.PassEnv = map[string]string{}
	fs.Func("uid-range", fmt.Sprintf("the `uids` that a root agent gives to applications (default %s)", defaultUIDs), into(&c.UIDs, parseUIDs))
	fs.Func("allow-user", "an `account` of this machine that containers may ask to run as; may be repeated", appendTo(&c.Allows.Users))
	fs.Func("allow-image-user", "an `account` of an image, such as root, that containers may ask to run as; may be repeated", appendTo(&c.Allows.ImageUsers))
	fs.Func("allow-path", "a `directory` under which containers may mount and use file URLs; may be repeated", c.allowPath)
	fs.StringVar(&c.Runtime, "oci-runtime", "", "the `program` that runs images (default runc, or else crun, from PATH)")
	fs.Func("pass-env", "the `name` of a variable of the agent's that containers get too; may be repeated", c.passEnv)
}

func parseUIDs(text string) (sandbox.UIDRange, error) {
	const least = 1000 // lower ones are the system's
	first, last, _ := strings.Cut(text, "-")
	low, lowErr := strconv.ParseInt(first, 10, 32)
	high, highErr := strconv.ParseInt(last, 10, 32)
	if lowErr != nil || highErr != nil || low < least || low > high {
		return sandbox.UIDRange{}, fmt.Errorf("write a range of uids from %d up that no account has, such as %s", least, defaultUIDs)
	}
	return sandbox.UIDRange{First: int(low), Last: int(high)}, nil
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

func (c *Confinement) allowPath(path string) error {
	if !filepath.IsAbs(path) {
		return errors.New("give a full path, such as /srv/data")
	}
	c.Allows.Paths = append(c.Allows.Paths, filepath.Clean(path))
	return nil
}

func isRoot() bool { return os.Geteuid() == 0 }

func (c *Config) completeConfinement() error {
	switch given := c.UIDs != (sandbox.UIDRange{}) || len(c.Allows.Users)+len(c.Allows.ImageUsers) > 0 || c.Runtime != ""; {
	case !isRoot() && given:
		return errors.New("-uid-range, -allow-user, -allow-image-user and -oci-runtime are for an agent that runs as root; drop them, or start it as root")
	case isRoot() && c.Dev:
		c.Allows.Users, c.Allows.ImageUsers = []string{structs.AnyUser}, []string{structs.AnyUser}
	case isRoot():
		c.UIDs = cmp.Or(c.UIDs, defaultUIDs)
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
	for _, root := range c.Allows.Paths {
		a, b := realPath(root), realPath(secret)
		if secret != "" && (structs.Roots{a}.Of(b) != "" || structs.Roots{b}.Of(a) != "") {
			return fmt.Errorf("-allow-path %s would show containers %s %s; allow a directory apart from it", root, flag, secret)
		}
	}
	return nil
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // it fails only without a working directory, which the flag's use reports
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path && path != "" {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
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
