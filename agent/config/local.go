package config

import (
	"flag"

	"github.com/muster-cluster/muster/structs/hcl1"
)

// LocalSettings are the services and checks that the files define, and the rules for all local ones.
type LocalSettings struct{}

// definitionKeys are the keys whose values readDefinition takes.
var definitionKeys = []string{"service", "services", "check", "checks"}

func (c *Config) declareLocal(*flag.FlagSet) {}

func (c *Config) readDefinition(_ string, v hcl1.Value) error {
	return v.Errorf("this build cannot register a %s from a file", v.Key)
}

func (c *Config) completeLocal() error { return nil }
