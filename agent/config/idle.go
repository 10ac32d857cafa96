package config

import (
	"fmt"
	"strings"
)

// warnOfIdleSettings names those that are for a part which this agent does not run. They do not
// stop it, since machines of several roles share a file.
func (c *Config) warnOfIdleSettings() {
	for _, part := range []struct {
		runs       bool
		why, flags string
	}{
		{*c.Work, "this agent takes no work", "cpu memory resource port-range public-address cache-size min-free-disk " +
			"allow-path allow-user allow-image-user uid-range oci-runtime pass-env hadoop-user"},
		{c.Server, "this agent is no server", "raft-early-election raft-snapshot-interval raft-snapshot-threshold raft-trailing-logs server-port"},
		{c.Keyed(), "an agent without a key serves no HTTPS", "addresses.https"},
		{c.Ports.HTTP > 0, "the HTTP port is off", "addresses.http allow-host"},
		{c.Ports.GRPC > 0, "the gRPC port is off", "addresses.grpc"},
		{c.Ports.DNS > 0, "the DNS port is off", "addresses.dns recursor alt-domain"},
	} {
		var idle []string
		for name := range strings.FieldsSeq(part.flags) {
			if !part.runs && c.given[name] != nil {
				idle = append(idle, keyOf(name))
			}
		}
		if len(idle) > 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s, so these settings have no effect: %s", part.why, strings.Join(idle, ", ")))
		}
	}
}
