// Package compose turns a Compose project into a workload file.
//
// A key is carried over only if some code here takes it. All others are reported, so
// one that Compose gains later cannot be lost in silence.
package compose

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

// DefaultMemory is for a service without a limit. muster's own default is too little for a database or a JVM.
const DefaultMemory = 1024 * structs.MiB

// Options say what to convert.
type Options struct {
	// Files are merged in order. Paths in them start at the directory of the first.
	Files []string
	// Env has the caller's variables, which win over those of EnvFile. That is by default ".env" beside the first file.
	Env      map[string]string
	EnvFile  string
	Profiles []string
	// Images replace those of the named services.
	Images map[string]string
	// Memory is for the services that have no limit.
	Memory structs.Bytes
}

// Result is a workload file, and what its reader must know.
type Result struct {
	Text []byte
	// Warnings are comments in the text too.
	Warnings []string
}

// converter has what concerns more than one service.
type converter struct {
	*project
	options Options
	// active has the services of the chosen profiles, by name.
	active   []*service
	warnings []string
	// contents has the text of each config that a workload file can hold.
	contents map[string]string
	// unlimited names the services that get options.Memory.
	unlimited []string
	// asked names the secrets that a warning says how to store.
	asked []string
}

// Convert reads a project. It borrows the process's logrus logger meanwhile, so calls may not overlap.
func Convert(options Options) (*Result, error) {
	loaded, err := load(options)
	if err != nil {
		return nil, err
	}
	c := &converter{project: loaded, options: options}
	if err := c.pickServices(); err != nil {
		return nil, err
	}
	if err := c.readFiles(); err != nil {
		return nil, err
	}
	c.nameServices()
	c.findCalls()
	c.planPorts()
	for _, s := range c.active {
		if err := s.write(); err != nil {
			return nil, fmt.Errorf("service %s: %w", s.Name, err)
		}
		for _, name := range c.secretsIn(s.lines...) {
			s.warn("%s stands where no secret can go; for a file, make it a template with {{ secret %q }}", placeholderOf(name), c.secretName(name))
		}
	}
	ofServices := c.warnings
	c.warnings = nil
	file := c.heading()
	for _, s := range c.active {
		file.attach(s.block)
	}
	return &Result{Text: file.text(), Warnings: append(c.warnings, ofServices...)}, nil
}

// Check says why `muster validate` would refuse the text, once it has the images that it lacks.
func (r *Result) Check() error {
	_, err := workload.Parse("the result", bytes.ReplaceAll(r.Text, []byte(missingImage), []byte("image")))
	return err
}

func (c *converter) pickServices() error {
	profiles := c.options.Profiles
	if len(profiles) == 0 {
		profiles = strings.Split(c.env["COMPOSE_PROFILES"], ",")
	}
	names, known := slices.Sorted(maps.Keys(c.services)), []string{"*"}
	for _, name := range names {
		config := c.services[name]
		if known = append(known, config.Profiles...); config.HasProfile(profiles) {
			c.active = append(c.active, &service{ServiceConfig: config, all: c, keys: c.keys.at("services", name)})
		}
	}
	for _, profile := range c.options.Profiles {
		if !slices.Contains(known, profile) {
			return fmt.Errorf("no service has the profile %q.%s", profile, structs.DidYouMean(profile, known))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.options.Images)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("an image is given for %q, but there is no such service.%s", name, structs.DidYouMean(name, names))
		}
	}
	switch {
	case len(c.active) == 0:
		return fmt.Errorf("%s has no service to convert; add one under services, or choose one's -profile", c.options.Files[0])
	case len(c.active) > structs.MaxSpecsPerRequest:
		return fmt.Errorf("there are %d services; a workload file holds %d", len(c.active), structs.MaxSpecsPerRequest)
	}
	return nil
}

// readFiles reads only those of active services, since the others' may be missing.
func (c *converter) readFiles() (err error) {
	c.contents = map[string]string{}
	for _, s := range c.active {
		if s.env, err = c.environmentOf(s.ServiceConfig); err != nil {
			return err
		}
		for _, config := range s.Configs {
			if err := c.readConfig(config.Source); err != nil {
				return fmt.Errorf("services.%s.configs: %w", s.Name, err)
			}
		}
	}
	return nil
}

// service returns nil unless that one is active.
func (c *converter) service(name string) *service {
	if i := slices.IndexFunc(c.active, func(s *service) bool { return s.Name == name }); i >= 0 {
		return c.active[i]
	}
	return nil
}

// heading comes first in the file, and is written last, once the services have taken their keys.
func (c *converter) heading() *block {
	file := newFile(&c.warnings)
	file.comment("Converted from the Compose project %s.", c.name)
	for _, remark := range c.remarks {
		file.warn("%s", remark)
	}
	if len(c.unlimited) > 0 {
		file.warn("muster needs a memory limit, which it also reserves, so each container of %s gets %s; change that in the file, or with -memory",
			strings.Join(c.unlimited, ", "), size(c.options.Memory))
	}
	for _, name := range slices.Sorted(maps.Keys(c.services)) {
		if c.keys.take("services", name); c.service(name) == nil {
			file.drop("services."+name, "it needs -profile "+c.services[name].Profiles[0])
		}
	}
	c.keys.take("name")
	// Compose ignores these too.
	for name := range c.keys.children {
		if name == "version" || strings.HasPrefix(name, "x-") {
			c.keys.take(name)
		}
	}
	for _, name := range c.keys.left() {
		file.drop(name, reasons[name])
	}
	return file
}
