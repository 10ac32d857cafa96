// Package config holds an agent's settings, their defaults and the rules among
// them.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/dns"
	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/server/autoscale"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/structs"
)

// Config is an agent's settings. Load returns it complete and checked.
type Config struct {
	// Dev is a server that needs no disk, and whose containers end with it.
	Dev             bool
	Server          bool
	BootstrapExpect int
	NodeName        string
	Datacenter      string
	Domain          string
	NodeMeta        map[string]string
	DataDir         string
	Backups         Backups
	// Audit has the frequent writes that the trail is to record too.
	Audit []string
	// AutoscaleURLs are those that fleets may have the leader call.
	AutoscaleURLs autoscale.Allowed
	Raft          consensus.Tuning

	// Bind is where other agents connect, and Advertise is how they reach it.
	Bind      netip.Addr
	Advertise netip.Addr
	// Client is the default of Addresses, but for HTTPS.
	Client    []netip.Addr
	Addresses Addresses
	// AllowHosts are more names by which a caller on this machine may know the agent, in lower case.
	AllowHosts []string
	Ports      Ports
	Insecure   bool
	UI         bool
	// KeyFile is empty on an open cluster.
	KeyFile string
	// DefaultToken is for the callers on this machine who send none.
	DefaultToken string

	Join          []string
	RetryJoin     []string
	RetryInterval time.Duration

	DNS dns.Settings
	// Registries are for a server, which pins tags, as well as for a node that pulls.
	Registries registry.Settings
	LocalSettings
	WorkSettings
	HadoopSettings

	LogLevel slog.Level
	LogJSON  bool

	// Warnings name the settings that were read and have no effect.
	Warnings  []string
	source    *Source
	bootstrap bool
	// given holds all values that each flag was set to, from the files too.
	given map[string][]string
}

// Ports are the agent's own. A client port that is negative is not opened.
type Ports struct{ HTTP, HTTPS, GRPC, DNS, Gossip, Server int }

const defaultHTTPSPort = 8501

func defaults() *Config {
	return &Config{
		Datacenter: "dc1", NodeMeta: map[string]string{}, Domain: "consul", Raft: consensus.DefaultTuning,
		Bind: loopback, Client: []netip.Addr{loopback}, RetryInterval: 30 * time.Second,
		Ports: Ports{HTTP: 8500, HTTPS: defaultHTTPSPort, GRPC: 8502, DNS: 8600, Gossip: gossip.DefaultPort, Server: 8300},
	}
}

// Keyed reports whether the agent authenticates its peers and callers.
func (c *Config) Keyed() bool { return c.KeyFile != "" }

// InMemory reports whether the Raft log is kept off the disk.
func (c *Config) InMemory() bool { return c.DataDir == "" && c.BootstrapExpect == 1 }

// complete fills in what follows from other settings or from the machine, and checks the result.
func (c *Config) complete() error {
	if c.bootstrap {
		c.BootstrapExpect = cmp.Or(c.BootstrapExpect, 1)
	}
	if c.Dev {
		c.Server, c.BootstrapExpect = true, cmp.Or(c.BootstrapExpect, 1)
		c.UI = c.UI || c.given["ui"] == nil
	}
	if c.NodeName == "" {
		var err error
		if c.NodeName, err = os.Hostname(); err != nil {
			return fmt.Errorf("find the host's name: %w; give -node", err)
		}
	}
	c.Datacenter, c.Domain = structs.Fold(c.Datacenter), structs.Fold(strings.Trim(c.Domain, "."))
	c.completeAddresses()
	err := cmp.Or(c.checkRole(), c.checkBackups(), c.checkNames(), c.checkPorts(), c.checkExposure(), c.findAdvertise(), c.DNS.Validate(), c.completeLocal(), c.completeWork(), c.completeHadoop())
	if err == nil {
		c.warnOfIdleSettings()
	}
	return err
}

func (c *Config) checkRole() error {
	switch compaction := c.Raft; {
	case c.DataDir == "" && !c.Dev:
		return errors.New("an agent needs -data-dir; to try muster without one, use -dev")
	case c.BootstrapExpect < 0:
		return fmt.Errorf("-bootstrap-expect is %d; give the number of servers, such as 3", c.BootstrapExpect)
	case c.BootstrapExpect > 0 && !c.Server:
		return errors.New("-bootstrap-expect is for servers; add -server, or drop it")
	case c.bootstrap && c.BootstrapExpect != 1:
		return fmt.Errorf("-bootstrap forms a cluster of one, and -bootstrap-expect is %d; drop one of them", c.BootstrapExpect)
	case c.RetryInterval <= 0:
		return fmt.Errorf("-retry-interval is %s; it must be positive", c.RetryInterval)
	case compaction.Interval < 5*time.Millisecond:
		return errors.New("-raft-snapshot-interval must be at least 5ms")
	}
	return nil
}

const maxNodeNameBytes = 128

var (
	datacenterName = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)
	domainName     = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
)

func (c *Config) checkNames() error {
	switch {
	case len(c.NodeName) > maxNodeNameBytes || strings.ContainsAny(c.NodeName, "/ "):
		return fmt.Errorf("-node %q must be at most %d bytes, without spaces or slashes", c.NodeName, maxNodeNameBytes)
	case !datacenterName.MatchString(c.Datacenter):
		return fmt.Errorf("-datacenter %q must be 1 to 63 letters, digits, '-' and '_'", c.Datacenter)
	case !domainName.MatchString(c.Domain):
		return fmt.Errorf(`-domain %q is not a DNS name, such as "consul"`, c.Domain)
	}
	return cmp.Or(structs.ValidateName("-node", c.NodeName), structs.ValidateMeta("-node-meta", c.NodeMeta))
}
