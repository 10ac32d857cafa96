package structs

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// DefaultStartPeriod is how long a container has to pass a check for the first time, before RestartAfter applies.
const DefaultStartPeriod = 10 * Minute

const maxCheckHeaderBytes = 8 << 10

// Check probes a container: by at most one of HTTP, Command, GRPC and UDP, or else by a TCP connection.
//
// Each check is a readiness gate, or a deletable one.
type Check struct {
	Name string `codec:"name"`
	Port string `codec:"port"`
	// HTTP is a path to GET, with Headers.
	HTTP    string            `codec:"http,omitempty"`
	Headers map[string]string `codec:"headers,omitempty" json:",omitempty" since:"2" feature:"checks"`
	// Command runs in the container, and passes at exit status 0.
	Command []string `codec:"command,omitempty" json:",omitempty" setting:",command" since:"2" feature:"checks"`
	// GRPC asks the standard health service, about GRPCService if that is set.
	GRPC        bool   `codec:"grpc,omitempty" json:",omitempty" since:"2" feature:"checks"`
	GRPCService string `codec:"grpc_service,omitempty" json:",omitempty" since:"2" feature:"checks"`
	// UDP passes while a socket is bound to the port.
	UDP bool `codec:"udp,omitempty" json:",omitempty" since:"2" feature:"checks"`
	// TLS is for HTTP, gRPC and TCP. The certificate is not verified, since the node knows whom it calls.
	TLS      bool     `codec:"tls,omitempty" json:",omitempty" since:"2" feature:"checks"`
	Interval Duration `codec:"interval"`
	Timeout  Duration `codec:"timeout"`
	// Failures is how many probes in a row must fail to make the container unready.
	Failures int `codec:"failures"`
	// RestartAfter, if set, replaces a container that has failed for this long. One that has never passed has StartPeriod at least.
	RestartAfter Duration  `codec:"restart_after,omitempty" json:",omitempty" since:"2" feature:"checks"`
	StartPeriod  *Duration `codec:"start_period,omitempty" json:",omitempty" since:"2" feature:"checks"`
	// Deletable has it hold the container, in place of making it ready. It is tried once the container is draining and unclaimed, and lets it go by passing.
	Deletable bool `codec:"deletable,omitempty" json:",omitempty" since:"2" feature:"deletable checks"`
}

// Kind returns "http", "script", "grpc", "udp" or "tcp", as the catalog names them.
func (c Check) Kind() string { return append(c.kinds(), "tcp")[0] }

func (c Check) kinds() (kinds []string) {
	for i, isGiven := range []bool{c.HTTP != "", len(c.Command) > 0, c.GRPC, c.UDP} {
		if isGiven {
			kinds = append(kinds, []string{"http", "script", "grpc", "udp"}[i])
		}
	}
	return kinds
}

// ListeningGate is the name of the check that a UDP server gets if nothing else says when it is ready.
const ListeningGate = "listening"

// impliedInterval is long, since each probe reads a table of all the node's sockets. Until the first pass, probes are quick in any case.
const impliedInterval = 30 * Second

// ImpliedCheck returns that check, or nil. Without it a game would be handed out before it could hear its players.
func (t *Template) ImpliedCheck() *Check {
	if t.Port(t.ServicePort).Protocol != "udp" || len(t.ReadinessGates()) > 0 {
		return nil
	}
	return &Check{Name: ListeningGate, Port: t.ServicePort, UDP: true, Interval: impliedInterval, Timeout: DefaultCheckTimeout, Failures: DefaultCheckFailures}
}

// ChecksOf returns the checks of one container. Only a node that knows the implied one is given that.
func (t *Template) ChecksOf(c *Identity) []Check {
	if len(c.ReadinessGates) == 1 && c.ReadinessGates[0] == ListeningGate {
		if implied := t.ImpliedCheck(); implied != nil {
			return append([]Check{*implied}, t.Checks...)
		}
	}
	return t.Checks
}

// HasCommandChecks reports whether a node needs the template for as long as the container runs.
func (t *Template) HasCommandChecks() bool {
	return slices.ContainsFunc(t.Checks, func(c Check) bool { return len(c.Command) > 0 })
}

func (c *Check) fillDefaults(onlyPort string) {
	if len(c.Command) == 0 {
		c.Port = cmp.Or(c.Port, onlyPort)
	}
	c.Interval = cmp.Or(c.Interval, DefaultCheckInterval)
	c.Timeout = cmp.Or(c.Timeout, DefaultCheckTimeout)
	c.Failures = cmp.Or(c.Failures, DefaultCheckFailures)
	if c.RestartAfter != 0 {
		c.StartPeriod = cmp.Or(c.StartPeriod, new(DefaultStartPeriod))
	}
}

func (t *Template) validateChecks() error {
	if len(t.Checks) > MaxChecks {
		return FieldPath{"check"}.Refuse("there are %d checks; the limit is %d", len(t.Checks), MaxChecks)
	}
	for i, check := range t.Checks {
		switch at := (FieldPath{"check", check.Name}); {
		case !partName.MatchString(check.Name):
			return at.Refuse("%q cannot name a check; %s", check.Name, partNameRule)
		case slices.ContainsFunc(t.Checks[:i], func(c Check) bool { return c.Name == check.Name }):
			return at.Refuse("two checks have this name; rename one")
		case len(check.kinds()) > 1:
			return at.Refuse("a check is of one kind; give one of http, command, grpc and udp")
		default:
			if err := cmp.Or(t.validateTarget(check), check.validateRequest(), check.validateTimes()); err != nil {
				return at.Wrap(err)
			}
		}
	}
	return nil
}

func (t *Template) validateTarget(check Check) error {
	at := FieldPath{"port"}
	if len(check.Command) > 0 {
		if check.Port != "" {
			return at.Refuse("a command is given no port; remove this")
		} else if line := strings.Join(check.Command, " "); check.Command[0] == "" || len(line) > MaxPathBytes {
			return FieldPath{"command"}.Refuse("give a program and its arguments, in at most %d bytes", MaxPathBytes)
		}
		return t.validateText(FieldPath{"command"}, strings.Join(check.Command, " "))
	}
	switch port, err := t.findPort(at, check.Port); {
	case err != nil:
		return err
	case check.UDP && port.Protocol != "udp" && port.Static == 0:
		return at.Refuse(`port %q is tcp; give it protocol = "udp", or remove udp from the check`, port.Name)
	case !check.UDP && port.Protocol != "tcp":
		return at.Refuse("port %q is udp, and this check needs a tcp port; name one, or write udp = true", port.Name)
	}
	return nil
}

func (c Check) validateRequest() error {
	switch _, notPath := url.ParseRequestURI(c.HTTP); {
	case c.HTTP != "" && (notPath != nil || c.HTTP[0] != '/'):
		return FieldPath{"http"}.Refuse(`%q is not a path, such as "/health"`, c.HTTP)
	case len(c.Headers) > 0 && c.HTTP == "":
		return FieldPath{"headers"}.Refuse("these are for an HTTP check; remove them, or add http")
	case c.GRPCService != "" && (!c.GRPC || len(c.GRPCService) > MaxNameBytes):
		return FieldPath{"grpc_service"}.Refuse("this takes grpc = true, and at most %d bytes", MaxNameBytes)
	case c.TLS && (c.UDP || len(c.Command) > 0):
		return FieldPath{"tls"}.Refuse("this is for HTTP, gRPC and TCP checks; remove it")
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(c.Headers[name]) {
			return FieldPath{"headers"}.Refuse("%.200q or its value cannot be sent in HTTP", name)
		} else if size += len(name) + len(c.Headers[name]); size > maxCheckHeaderBytes {
			return FieldPath{"headers"}.Refuse("they take over %d bytes, which is the limit", maxCheckHeaderBytes)
		}
	}
	return nil
}

func (c Check) validateTimes() error {
	switch {
	case c.Failures < 1:
		return FieldPath{"failures"}.Refuse("%d is less than 1", c.Failures)
	case c.Deletable && c.RestartAfter != 0:
		return FieldPath{"restart_after"}.Refuse("a deletable check fails for as long as a match lasts, so this would end it; put it in another check")
	case c.Deletable && c.Failures != DefaultCheckFailures:
		return FieldPath{"failures"}.Refuse("a deletable check holds its container until it passes, however often it fails; remove this")
	case c.Deletable && c.Name == ListeningGate:
		return FieldPath{"deletable"}.Refuse("%q is the name of the check that muster gives a UDP server; pick another", c.Name)
	case c.StartPeriod != nil && c.RestartAfter == 0:
		return FieldPath{"start_period"}.Refuse("nothing is restarted; set restart_after too")
	}
	return cmp.Or(
		ValidateDuration(FieldPath{"interval"}, c.Interval, MinCheckInterval),
		ValidateDuration(FieldPath{"timeout"}, c.Timeout, Millisecond),
		ValidateDuration(FieldPath{"restart_after"}, c.RestartAfter, 0),
		ValidateDuration(FieldPath{"start_period"}, *cmp.Or(c.StartPeriod, new(Duration)), 0),
	)
}
