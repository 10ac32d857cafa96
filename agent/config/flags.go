package config

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

func (c *Config) declare(fs *flag.FlagSet) {
	c.declareRole(fs)
	c.declareNetwork(fs)
	c.Backups.declare(fs)
	fs.Func("autoscale-url", "a `URL`, with all below it, that fleets may name as a webhook or a Prometheus while this server leads; may be repeated", c.AutoscaleURLs.Add)
	fs.Func("audit", "a `kind` of write that the audit trail records too while this server leads: keys, catalog, sessions or claims; may be repeated", func(kind string) error {
		if c.Audit = append(c.Audit, strings.ToLower(kind)); !slices.Contains(structs.AuditOptions, strings.ToLower(kind)) {
			return fmt.Errorf("give one of %q, and the flag again for another", structs.AuditOptions)
		}
		return nil
	})
	c.declareDNS(fs)
	c.declareLocal(fs)
	c.declareWork(fs)
	c.declareHadoop(fs)
	fs.Func("log-level", "the least `level` to log: trace, debug, info, warn or error (default info)", into(&c.LogLevel, parseLevel))
	fs.BoolVar(&c.LogJSON, "log-json", false, "log one JSON object a line")
}

func (c *Config) declareRole(fs *flag.FlagSet) {
	fs.BoolVar(&c.Dev, "dev", false, "be a whole cluster for trying things: in memory, with containers that end with the agent")
	fs.BoolVar(&c.Server, "server", false, "take part in Raft")
	fs.IntVar(&c.BootstrapExpect, "bootstrap-expect", 0, "form a new cluster once this `number` of servers have met")
	fs.BoolVar(&c.bootstrap, "bootstrap", false, "the same as -bootstrap-expect 1")
	fs.StringVar(&c.NodeName, "node", "", "this node's `name` (default the host's)")
	fs.StringVar(&c.Datacenter, "datacenter", c.Datacenter, "the datacenter's `name`")
	fs.StringVar(&c.Domain, "domain", c.Domain, "the DNS `domain`")
	fs.StringVar(&c.DataDir, "data-dir", "", "the `directory` for this node's state")
	fs.Func("node-meta", "a `KEY:VALUE` that describes this node; may be repeated", func(text string) error {
		key, value, _ := strings.Cut(text, ":")
		c.NodeMeta[key] = value
		return nil
	})
	raft := &c.Raft
	fs.DurationVar(&raft.Interval, "raft-snapshot-interval", raft.Interval, "how often to see whether a snapshot is due")
	fs.Uint64Var(&raft.Threshold, "raft-snapshot-threshold", raft.Threshold, "the `number` of new log entries that makes a snapshot due; 0, the default, means 16384, or one for every three stored records if that is more")
	fs.BoolVar(&raft.EarlyElection, "raft-early-election", raft.EarlyElection, "stand for election as soon as the leader's port refuses connections, or most voters have not heard from it within its lease")
	fs.Uint64Var(&raft.TrailingLogs, "raft-trailing-logs", raft.TrailingLogs, "the `number` of log entries kept after a snapshot")
}

func (c *Config) declareNetwork(fs *flag.FlagSet) {
	fs.Func("bind", "the `address` for gossip, servers and containers (default 127.0.0.1)", into(&c.Bind, parseAddress))
	fs.Func("advertise", "the `address` at which others reach -bind", into(&c.Advertise, parseAddress))
	fs.Func("client", "the `addresses` for HTTP, gRPC and DNS (default 127.0.0.1)", into(&c.Client, parseAddresses))
	fs.Func("allow-host", "a host `name` by which HTTP callers on this machine reach the agent, such as consul; may be repeated", c.allowHost)
	fs.Func("key-file", "the server.key or node.key `file` that muster keygen wrote", into(&c.KeyFile, parsePath))
	fs.BoolVar(&c.Insecure, "insecure", false, "serve other machines without authenticating them; turns -work off unless that is given")
	fs.BoolVar(&c.UI, "ui", false, "serve the web UI at /ui/, wherever HTTP is served; on with -dev")
	fs.IntVar(&c.Ports.HTTP, "http-port", c.Ports.HTTP, "the HTTP `port`, or -1 for none")
	fs.IntVar(&c.Ports.HTTPS, "https-port", c.Ports.HTTPS, "with a key, the `port` on -bind for HTTPS and gRPC over TLS, or -1 for none")
	fs.IntVar(&c.Ports.GRPC, "grpc-port", c.Ports.GRPC, "the gRPC `port`, or -1 for none")
	fs.IntVar(&c.Ports.DNS, "dns-port", c.Ports.DNS, "the DNS `port`, or -1 for none")
	fs.IntVar(&c.Ports.Gossip, "serf-lan-port", c.Ports.Gossip, "the gossip `port`")
	fs.IntVar(&c.Ports.Server, "server-port", c.Ports.Server, "the `port` at which a server is called")
	fs.Func("join", "an agent's `address` to join at start, or fail; may be repeated", appendTo(&c.Join))
	fs.Func("retry-join", "an agent's `address` to try until it answers; may be repeated", appendTo(&c.RetryJoin))
	fs.DurationVar(&c.RetryInterval, "retry-interval", c.RetryInterval, "the longest pause between tries of -retry-join")
}

func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(text)
		return err
	}
}

// parsePath keeps an unset variable in a script from switching a setting off.
func parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("it names no file")
	}
	return text, nil
}

func appendTo(list *[]string) func(string) error {
	return func(text string) error {
		*list = append(*list, text)
		return nil
	}
}

var levels = map[string]slog.Level{
	"trace": slog.LevelDebug - 4, "debug": slog.LevelDebug, "info": slog.LevelInfo,
	"warn": slog.LevelWarn, "err": slog.LevelError, "error": slog.LevelError,
}

func parseLevel(text string) (slog.Level, error) {
	level, ok := levels[strings.ToLower(text)]
	if !ok {
		return 0, fmt.Errorf("%q is not one of trace, debug, info, warn and error", text)
	}
	return level, nil
}
