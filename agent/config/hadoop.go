package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os/user"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
)

const defaultHadoopUser = "nobody"

// HadoopSettings say whether the agent serves Hadoop's protocols.
type HadoopSettings struct {
	Hadoop bool
	// HadoopUser is empty if Hadoop's containers run as the agent does.
	HadoopUser string
}

func (h *HadoopSettings) declareHadoop(fs *flag.FlagSet) {
	fs.BoolVar(&h.Hadoop, "hadoop", false,
		fmt.Sprintf("serve YARN's protocols, unencrypted, at ports %d and %d of -bind, and run their containers", hadoop.ManagerPort, hadoop.NodePort))
	fs.StringVar(&h.HadoopUser, "hadoop-user", "", "the `account` as which a root agent runs Hadoop's containers (default "+defaultHadoopUser+")")
}

func (c *Config) completeHadoop() error {
	switch {
	case c.HadoopUser != "" && (!c.Hadoop || !isRoot()):
		return errors.New("-hadoop-user is for an agent that runs as root with -hadoop; drop it")
	case c.Hadoop && !c.Advertise.Is4():
		return fmt.Errorf("a Hadoop client cannot dial %s; give -bind or -advertise an IPv4 address, or drop -hadoop", c.Advertise)
	case !c.Hadoop || !*c.Work:
		return nil
	}
	c.NodeMeta[hadoop.MetaKey] = "true"
	if isRoot() && !c.Dev {
		c.HadoopUser = cmp.Or(c.HadoopUser, defaultHadoopUser)
	}
	if _, err := user.Lookup(c.HadoopUser); c.HadoopUser != "" && err != nil {
		return fmt.Errorf("-hadoop-user: %w; name an account of this machine", err)
	}
	return nil
}

// keepHadoopMeta is for a reload, which does not change whether the node can run Hadoop's containers.
func (c *Config) keepHadoopMeta(running *Config) {
	if c.Hadoop == running.Hadoop && *c.Work == *running.Work {
		return
	}
	if delete(c.NodeMeta, hadoop.MetaKey); running.NodeMeta[hadoop.MetaKey] != "" {
		c.NodeMeta[hadoop.MetaKey] = running.NodeMeta[hadoop.MetaKey]
	}
}
