package definition

import (
	"cmp"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

const maxNotesBytes = 16 << 10

// CheckKind says how a check gets its status. It is the check's Type in the catalog.
type CheckKind string

// The kinds of check.
const (
	HTTP   CheckKind = "http"
	TCP    CheckKind = "tcp"
	UDP    CheckKind = "udp"
	GRPC   CheckKind = "grpc"
	H2Ping CheckKind = "h2ping"
	Script CheckKind = "script"
	TTL    CheckKind = "ttl"
	Alias  CheckKind = "alias"
	// Maintenance is critical for as long as it exists. Only an agent makes one.
	Maintenance CheckKind = "maintenance"
)

// Check defines a check of a node or, with a ServiceID, of a service.
type Check struct {
	ID        string         `json:",omitzero"`
	Name      string         `json:",omitzero"`
	ServiceID string         `json:",omitzero"`
	Notes     string         `json:",omitzero"`
	Status    structs.Health `json:",omitzero"`

	HTTP             string              `json:",omitzero"`
	Method           string              `json:",omitzero"`
	Header           map[string][]string `json:",omitzero"`
	Body             string              `json:",omitzero"`
	DisableRedirects bool                `json:",omitzero"`
	TCP              string              `json:",omitzero"`
	TCPUseTLS        bool                `json:",omitzero"`
	UDP              string              `json:",omitzero"`
	GRPC             string              `json:",omitzero"`
	GRPCUseTLS       bool                `json:",omitzero"`
	H2Ping           string              `json:",omitzero"`
	H2PingUseTLS     *bool               `json:",omitzero"`
	TLSServerName    string              `json:",omitzero"`
	TLSSkipVerify    bool                `json:",omitzero"`
	Args             []string            `json:",omitzero"`
	TTL              structs.Duration    `json:",omitzero"`
	AliasNode        string              `json:",omitzero"`
	AliasService     string              `json:",omitzero"`

	Interval                       structs.Duration `json:",omitzero"`
	Timeout                        structs.Duration `json:",omitzero"`
	SuccessBeforePassing           int              `json:",omitzero"`
	FailuresBeforeWarning          int              `json:",omitzero"`
	FailuresBeforeCritical         int              `json:",omitzero"`
	DeregisterCriticalServiceAfter structs.Duration `json:",omitzero"`
	OutputMaxSize                  int              `json:",omitzero"`

	// CheckID and ScriptArgs are other names for ID and Args.
	CheckID    string   `json:"-"`
	ScriptArgs []string `json:"-"`
	// DockerContainerID, Shell and OSService are known only so that they can be refused by name.
	DockerContainerID string `json:"-"`
	Shell             string `json:"-"`
	OSService         string `json:"-"`
	// Token has no effect, since an agent writes to the catalog as itself.
	Token string `json:"-"`
	structs.Tenancy
}

// Kind returns the check's kind.
func (c *Check) Kind() CheckKind {
	if kinds := c.kinds(); len(kinds) > 0 {
		return kinds[0]
	}
	return Maintenance
}

func (c *Check) kinds() (kinds []CheckKind) {
	add := func(kind CheckKind, given bool) {
		if given {
			kinds = append(kinds, kind)
		}
	}
	add(HTTP, c.HTTP != "")
	add(TCP, c.TCP != "")
	add(UDP, c.UDP != "")
	add(GRPC, c.GRPC != "")
	add(H2Ping, c.H2Ping != "")
	add(Script, len(c.Args) > 0)
	add(TTL, c.TTL != 0)
	add(Alias, c.AliasNode != "" || c.AliasService != "")
	return kinds
}

// Record returns the check as it is before any result.
func (c *Check) Record() *structs.HealthCheck {
	return &structs.HealthCheck{
		CheckID: c.ID, Name: c.Name, ServiceID: c.ServiceID, Notes: c.Notes, Type: string(c.Kind()),
		Status: cmp.Or(c.Status, structs.Critical), Owner: structs.OwnedByAgent,
	}
}

func (c *Check) complete() error {
	c.ID = cmp.Or(c.ID, c.CheckID, c.Name)
	c.Name = cmp.Or(c.Name, c.ID)
	if len(c.Args) == 0 {
		c.Args = c.ScriptArgs
	}
	c.CheckID, c.ScriptArgs, c.Token = "", nil, ""
	return cmp.Or(c.Record().Normalize(), structs.ValidateName("check name", c.Name), c.Validate(), c.checkKind(), c.checkUnused(), c.checkLimits())
}

func (c *Check) checkKind() error {
	switch kinds := c.kinds(); {
	case c.DockerContainerID != "":
		return invalid(`check %q: Docker checks are not served; use Args, starting with "docker", "exec", %q`, c.ID, c.DockerContainerID)
	case c.OSService != "":
		return invalid(`check %q: OSService checks are not served; use Args, such as "systemctl", "is-active", %q`, c.ID, c.OSService)
	case len(kinds) == 0:
		return invalid("check %q needs one of HTTP, TCP, UDP, GRPC, H2PING, Args, TTL, AliasService and AliasNode", c.ID)
	case len(kinds) > 1:
		return invalid("check %q is both %s and %s; make two checks of it", c.ID, kinds[0], kinds[1])
	case kinds[0] == TTL && c.Interval != 0:
		return invalid("check %q has both TTL and Interval; a TTL check is not run, so drop Interval", c.ID)
	case kinds[0] != TTL && kinds[0] != Alias && c.Interval == 0:
		return invalid(`check %q needs an Interval, such as "10s"`, c.ID)
	}
	return nil
}

// checkUnused refuses a setting of another kind of check. Empty ones pass, since some of Consul's clients send every field.
func (c *Check) checkUnused() error {
	if c.Shell != "" {
		return invalid(`check %q has a Shell, which only Docker checks use; drop it, or give a script as Args, such as %q, "-c", "…"`, c.ID, c.Shell)
	}
	for _, setting := range []struct {
		name  string
		of    CheckKind
		given bool
	}{
		{"Method", HTTP, c.Method != ""}, {"Header", HTTP, len(c.Header) > 0}, {"Body", HTTP, c.Body != ""}, {"DisableRedirects", HTTP, c.DisableRedirects},
		{"TCPUseTLS", TCP, c.TCPUseTLS}, {"GRPCUseTLS", GRPC, c.GRPCUseTLS},
	} {
		if setting.given && c.Kind() != setting.of {
			return invalid("check %q is of the kind %s, and %s applies only to %s; drop it, or change the kind", c.ID, c.Kind(), setting.name, setting.of)
		}
	}
	return nil
}

func (c *Check) checkLimits() error {
	switch {
	case strings.EqualFold(c.ID, structs.SerfCheckID):
		return invalid("check ID %q is the leader's own; pick another", c.ID)
	case min(c.TTL, c.Interval, c.Timeout, c.DeregisterCriticalServiceAfter) < 0:
		return invalid("check %q has a negative duration", c.ID)
	case min(c.SuccessBeforePassing, c.FailuresBeforeWarning, c.FailuresBeforeCritical, c.OutputMaxSize) < 0:
		return invalid("check %q has a negative threshold or OutputMaxSize", c.ID)
	case c.FailuresBeforeWarning > c.FailuresBeforeCritical:
		return invalid("check %q: FailuresBeforeWarning is %d, and must not exceed FailuresBeforeCritical, which is %d",
			c.ID, c.FailuresBeforeWarning, c.FailuresBeforeCritical)
	case len(c.Notes) > maxNotesBytes:
		return invalid("check %q has %d bytes of Notes; the limit is %d", c.ID, len(c.Notes), maxNotesBytes)
	}
	return nil
}

// The IDs of the checks that stand for maintenance.
const (
	nodeMaintenanceID        = "_node_maintenance"
	serviceMaintenancePrefix = "_service_maintenance:"
)

// MaintenanceID returns the ID of the check that takes a service out of discovery, or for "" the node.
func MaintenanceID(serviceID string) string {
	if serviceID == "" {
		return nodeMaintenanceID
	}
	return serviceMaintenancePrefix + serviceID
}

// MaintenanceOf returns that check.
func MaintenanceOf(serviceID, reason string) (*Check, error) {
	c := &Check{ID: MaintenanceID(serviceID), ServiceID: serviceID, Name: "Service Maintenance Mode", Notes: cmp.Or(reason, "No reason was given.")}
	if serviceID == "" {
		c.Name = "Node Maintenance Mode"
	}
	return c, cmp.Or(c.Record().Normalize(), c.checkLimits())
}
