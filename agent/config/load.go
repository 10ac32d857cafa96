package config

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Source is a command line, with the files that it names. It can be loaded again, for a reload.
type Source struct {
	// Paths lists files and directories, in order.
	Paths    []string
	snippets []string
	flags    []assignment
}

type assignment struct{ flag, value string }

// Flags declares an agent's flags, which the returned source records as they are parsed.
func Flags(fs *flag.FlagSet) *Source {
	s := &Source{}
	newLoader().flags.VisitAll(func(f *flag.Flag) {
		usage := f.Usage
		if !slices.Contains([]string{"", "false", "0", "0s"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		record := func(value string) error {
			s.flags = append(s.flags, assignment{f.Name, value})
			return Explain(f, value, f.Value.Set(value))
		}
		if isSwitch(f) {
			fs.BoolFunc(f.Name, usage, record)
		} else {
			fs.Func(f.Name, usage, record)
		}
	})
	fs.Func("config-file", "a `file` of settings in HCL or JSON; may be repeated", appendTo(&s.Paths))
	fs.Func("config-dir", "a `directory` whose .hcl and .json files are read by name; may be repeated", appendTo(&s.Paths))
	fs.Func("hcl", "`settings` as in a file, read after the files; may be repeated", appendTo(&s.snippets))
	return s
}

func isSwitch(f *flag.Flag) bool {
	value, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}

func isRepeatable(f *flag.Flag) bool { return strings.Contains(f.Usage, "may be repeated") }

// Load reads the files, lets the flags override them, and checks the result.
func (s *Source) Load() (*Config, error) { return s.load(func(*Config) {}) }

// Check is Load for files that may leave the data directory to the command line.
func (s *Source) Check() (*Config, error) {
	return s.load(func(c *Config) {
		if c.DataDir == "" {
			c.DataDir = "."
		}
	})
}

func (s *Source) load(assume func(*Config)) (*Config, error) {
	l := newLoader()
	for _, path := range s.Paths {
		if err := l.readPath(path); err != nil {
			return nil, err
		}
	}
	for _, snippet := range s.snippets {
		if err := l.readText("-hcl", []byte(snippet)); err != nil {
			return nil, err
		}
	}
	for _, a := range s.flags {
		if err := l.set(a.flag, a.value); err != nil {
			return nil, err
		}
	}
	l.source = s
	assume(l.Config)
	if err := l.judgeConsulSettings(); err != nil {
		return nil, err
	}
	return l.Config, l.complete()
}

// loader builds one Config. Each setting that has a flag is set through it, wherever it came from.
type loader struct {
	*Config
	flags *flag.FlagSet
	// file is the one being read.
	file string
	// foreign holds Consul's settings that muster lacks, which are judged once all else is known.
	foreign []foreignSetting
}

func newLoader() *loader {
	l := &loader{Config: defaults(), flags: flag.NewFlagSet("", flag.ContinueOnError)}
	l.given = map[string][]string{}
	l.declare(l.flags)
	return l
}

func (l *loader) set(name, value string) error {
	l.given[name] = append(l.given[name], value)
	return Explain(l.flags.Lookup(name), value, l.flags.Set(name, value))
}

// Explain replaces the "parse error" that package flag gives for a duration or a switch.
func Explain(f *flag.Flag, value string, err error) error {
	if getter, ok := f.Value.(flag.Getter); ok && err != nil {
		switch getter.Get().(type) {
		case time.Duration:
			_, err = parseDuration(value)
		case bool:
			_, err = parseBool(value)
		}
	}
	return err
}

// reloadable are the flags that a running agent can change.
var reloadable = []string{"log-level", "recursor", "alt-domain", "node-meta"}

// Reload reads the files again. It also names the settings that have changed, but take effect only at a start.
func (c *Config) Reload() (fresh *Config, needRestart []string, err error) {
	if fresh, err = c.source.Load(); err != nil {
		return nil, nil, err
	}
	fresh.keepHadoopMeta(c)
	all := maps.Clone(c.given)
	maps.Copy(all, fresh.given)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !slices.Equal(c.given[name], fresh.given[name]) && !slices.Contains(reloadable, name) {
			needRestart = append(needRestart, keyOf(name))
		}
	}
	return fresh, needRestart, nil
}

// warnOfIdleSettings names those that are for a part which this agent does not run. They do not
// stop it, since machines of several roles share a file.
func (c *Config) warnOfIdleSettings() {
	for _, part := range []struct {
		runs       bool
		why, flags string
	}{
		{*c.Work, "this agent takes no work", "cpu memory resource port-range public-address cache-size min-free-disk " +
			"allow-path allow-user allow-image-user uid-range oci-runtime pass-env hadoop-user"},
		{*c.Work || c.Server, "this agent neither takes work nor is a server", "registry-mirror registry-helper"},
		{c.Server, "this agent is no server", "audit raft-early-election raft-snapshot-interval raft-snapshot-threshold raft-trailing-logs server-port"},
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
