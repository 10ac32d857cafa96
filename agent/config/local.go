package config

import (
	"flag"
	"fmt"
	"math"
	"strings"

	"github.com/muster-cluster/muster/agent/local"
	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
)

// LocalSettings are the services and checks that the files define, and the rules for all local ones.
type LocalSettings struct {
	Definitions definition.Set
	LocalPolicy local.Policy
}

// definitionKeys are the keys whose values readDefinition takes.
var definitionKeys = definition.Keys

func (c *Config) declareLocal(fs *flag.FlagSet) {
	p := &c.LocalPolicy
	fs.BoolVar(&p.FileScripts, "enable-local-script-checks", false, "run the script checks that config files define")
	fs.BoolVar(&p.Scripts, "enable-script-checks", false, "also run those registered over HTTP, so that whoever may register can run programs as this agent")
	fs.IntVar(&p.SidecarPorts.First, "sidecar-min-port", 21000, "the lowest `port` to give to a sidecar registration")
	fs.IntVar(&p.SidecarPorts.Last, "sidecar-max-port", 21255, "the highest `port` to give to a sidecar registration")
}

func (c *Config) readDefinition(_ string, v hcl1.Value) error { return c.Definitions.Add(v) }

func (c *Config) completeLocal() error {
	if ports := c.LocalPolicy.SidecarPorts; ports.First < 0 || ports.First > ports.Last || ports.Last > math.MaxUint16 {
		return fmt.Errorf("the sidecar ports are %d to %d; give a range within 1 to 65535, or 0 to 0 for none", ports.First, ports.Last)
	}
	for key := range c.NodeMeta {
		if strings.HasPrefix(key, "consul-") {
			return fmt.Errorf(`-node-meta key %q has the reserved prefix "consul-"; rename it`, key)
		} else if key == structs.NodeKey {
			c.Warnings = append(c.Warnings, `to a constraint, "node" is the node's name and not this -node-meta key; rename the key to place by it`)
		}
	}
	for _, service := range c.Definitions.Services {
		if warning := structs.ServiceNameWarning(service.Name); warning != "" {
			c.Warnings = append(c.Warnings, warning)
		}
	}
	return c.LocalPolicy.Admit(c.Definitions)
}
