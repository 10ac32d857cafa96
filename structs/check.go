package structs

import (
	"cmp"
	"net/url"
	"slices"
)

// Check probes a port: by GET of the path HTTP if that is set, else by a TCP connection.
//
// Check probes a port: by GET of the path HTTP if that is set, else by a TCP
// connection. Each check is a readiness gate.
type Check struct {
	Name     string   `codec:"name"`
	Port     string   `codec:"port"`
	HTTP     string   `codec:"http,omitempty"`
	Interval Duration `codec:"interval"`
	Timeout  Duration `codec:"timeout"`
	// Failures is how many probes in a row must fail to make the container unready.
	Failures int `codec:"failures"`
}

// Kind returns "http" or "tcp".
func (c Check) Kind() string {
	if c.HTTP != "" {
		return "http"
	}
	return "tcp"
}

func (t *Template) validateChecks() error {
	if len(t.Checks) > MaxChecks {
		return FieldPath{"check"}.Refuse("there are %d checks; the limit is %d", len(t.Checks), MaxChecks)
	}
	for i, check := range t.Checks {
		at := func(name string) FieldPath { return FieldPath{"check", check.Name, name} }
		port, portErr := t.findPort(at("port"), check.Port)
		_, pathErr := url.ParseRequestURI(check.HTTP)
		switch {
		case !partName.MatchString(check.Name):
			return FieldPath{"check", check.Name}.Refuse("%q cannot name a check; %s", check.Name, partNameRule)
		case slices.ContainsFunc(t.Checks[:i], func(c Check) bool { return c.Name == check.Name }):
			return FieldPath{"check", check.Name}.Refuse("two checks have this name; rename one")
		case portErr != nil:
			return portErr
		case port.Protocol != "tcp":
			return at("port").Refuse("port %q is %s, and a check needs a tcp port", port.Name, port.Protocol)
		case check.HTTP != "" && (pathErr != nil || check.HTTP[0] != '/'):
			return at("http").Refuse(`%q is not a path, such as "/health"`, check.HTTP)
		case check.Failures < 1:
			return at("failures").Refuse("%d is less than 1", check.Failures)
		}
		if err := cmp.Or(
			ValidateDuration(at("interval"), check.Interval, MinCheckInterval),
			ValidateDuration(at("timeout"), check.Timeout, Millisecond),
		); err != nil {
			return err
		}
	}
	return nil
}
