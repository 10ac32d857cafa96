package structs

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// Health is the status of a check.
type Health string

// The statuses, from best to worst.
const (
	Passing  Health = "passing"
	Warning  Health = "warning"
	Critical Health = "critical"
)

// SerfCheckID names the check through which the leader shows gossip's view of a node.
const SerfCheckID = "serfHealth"

// MaxCheckOutputBytes is how much of a check's output is kept.
const MaxCheckOutputBytes = 4096

// HealthCheck is the latest result of a check on a node or on one of its services.
type HealthCheck struct {
	Node        string           `codec:"node,omitempty"`
	CheckID     string           `codec:"id"`
	Name        string           `codec:"name,omitempty"`
	Status      Health           `codec:"status"`
	Notes       string           `codec:"notes,omitempty"`
	Output      string           `codec:"output,omitempty"`
	ServiceID   string           `codec:"service_id,omitempty"`
	ServiceName string           `codec:"service_name,omitempty"`
	ServiceTags []string         `codec:"service_tags,omitempty"`
	Type        string           `codec:"type,omitempty"`
	ExposedPort int              `codec:"exposed_port,omitempty" json:",omitempty"`
	Definition  *CheckDefinition `codec:"definition,omitempty"`
	Owner       Owner            `codec:"owner,omitempty" json:"-" bexpr:"-"`
	PeerName    string           `codec:"peer,omitempty" json:",omitempty" since:"2"`
	// RecordedAt is when the catalog last took another status or output. Only the state machine sets it.
	RecordedAt Time `codec:"recorded_at,omitempty" json:"-" bexpr:"-" since:"2,optional"`
	RaftIndex
}

// CheckDefinition tells an external monitor how to run a check that was written
// straight to the catalog. muster does not run it.
type CheckDefinition struct {
	Interval                       Duration            `codec:"interval,omitempty" json:",omitempty"`
	Timeout                        Duration            `codec:"timeout,omitempty" json:",omitempty"`
	DeregisterCriticalServiceAfter Duration            `codec:"deregister_after,omitempty" json:",omitempty"`
	HTTP                           string              `codec:"http,omitempty" json:",omitempty"`
	Header                         map[string][]string `codec:"header,omitempty" json:",omitempty"`
	Method                         string              `codec:"method,omitempty" json:",omitempty"`
	Body                           string              `codec:"body,omitempty" json:",omitempty"`
	TLSServerName                  string              `codec:"tls_server_name,omitempty" json:",omitempty"`
	TLSSkipVerify                  bool                `codec:"tls_skip_verify,omitempty" json:",omitempty"`
	TCP                            string              `codec:"tcp,omitempty" json:",omitempty"`
	TCPUseTLS                      bool                `codec:"tcp_tls,omitempty" json:",omitempty"`
	UDP                            string              `codec:"udp,omitempty" json:",omitempty"`
	GRPC                           string              `codec:"grpc,omitempty" json:",omitempty"`
	GRPCUseTLS                     bool                `codec:"grpc_tls,omitempty" json:",omitempty"`
	OSService                      string              `codec:"os_service,omitempty" json:",omitempty"`
}

func (d *CheckDefinition) kind() string {
	switch {
	case d == nil || d.Interval == 0:
		return ""
	case d.HTTP != "":
		return "http"
	case d.TCP != "":
		return "tcp"
	case d.UDP != "":
		return "udp"
	case d.GRPC != "":
		return "grpc"
	}
	return ""
}

// Normalize fills in the defaults and checks the result.
func (c *HealthCheck) Normalize() error {
	c.CheckID = cmp.Or(c.CheckID, c.Name)
	c.Status = cmp.Or(c.Status, Critical)
	c.Type = cmp.Or(c.Type, c.Definition.kind())
	c.Output = AbridgeOutput(c.Output, MaxCheckOutputBytes)
	if c.Definition != nil && reflect.ValueOf(*c.Definition).IsZero() {
		c.Definition = nil
	}
	if err := cmp.Or(Tenancy{PeerName: c.PeerName}.Validate(), ValidateName("check ID or name", c.CheckID)); err != nil {
		return err
	}
	if c.Status != Passing && c.Status != Warning && c.Status != Critical {
		return Errorf(Invalid, `check %q has status %q; use "passing", "warning" or "critical"`, c.CheckID, c.Status)
	}
	return nil
}

// TrimOutput cuts a check's output to the limit and makes it valid UTF-8.
func TrimOutput(output string) string {
	return strings.ToValidUTF8(output[:min(len(output), MaxCheckOutputBytes)], "")
}

var abridgedNote = regexp.MustCompile(`^ \.\.\. \(captured \d{1,4} of \d{1,10} bytes\)$`)

// AbridgeOutput keeps limit bytes of an output, or MaxCheckOutputBytes if that is less, and says
// so in Consul's words. The catalog must store an agent's abridged output as it is, or the
// agent would write it again and again; so a note that is there already does not count.
func AbridgeOutput(output string, limit int) string {
	limit = min(limit, MaxCheckOutputBytes)
	if len(output) <= limit {
		return TrimOutput(output)
	}
	if at := strings.LastIndex(output, " ... ("); at >= 0 && at <= limit && abridgedNote.MatchString(output[at:]) {
		return TrimOutput(output[:at]) + output[at:]
	}
	kept := TrimOutput(output[:limit])
	return fmt.Sprintf("%s ... (captured %d of %d bytes)", kept, len(kept), len(output))
}

// AgentMayWrite reports whether anti-entropy may replace or remove the entry. Nil is free.
func (c *HealthCheck) AgentMayWrite() bool {
	return c == nil || c.CheckID != SerfCheckID && c.Owner != OwnedByContainer
}
