package structs

import (
	"cmp"
	"regexp"
)

// The IDs of the built-in policies, which are Consul's.
const (
	ManagementPolicyID = "00000000-0000-0000-0000-000000000001"
	ReadOnlyPolicyID   = "00000000-0000-0000-0000-000000000002"
)

// Limits of policies, roles and tokens.
const (
	MaxRulesBytes       = 512 << 10
	MaxDescriptionBytes = 1024
	MaxLinks            = 256
)

var policyName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}(/[A-Za-z0-9_-]{1,128})?$`)

// Policy is a named set of rules, in Consul's syntax with queue rules added.
type Policy struct {
	ID          string `codec:"id"`
	Name        string `codec:"name"`
	Description string `codec:"description,omitempty"`
	Rules       string `codec:"rules,omitempty"`
	// Datacenters, if any are listed, are the only ones in which the rules count.
	Datacenters []string `codec:"datacenters,omitempty" json:",omitempty"`
	RaftIndex
}

// Normalize checks all but the rules, which package acl reads.
func (p *Policy) Normalize() error {
	if len(p.Rules) > MaxRulesBytes {
		return Errorf(TooLarge, "the rules of policy %q take %d bytes; the limit is %d, so split them", p.Name, len(p.Rules), MaxRulesBytes)
	}
	return cmp.Or(validatePolicyName("policy", p.Name), validateDescription(p.Description))
}

// Role is a named set of policies and identities.
type Role struct {
	ID          string `codec:"id"`
	Name        string `codec:"name"`
	Description string `codec:"description,omitempty"`
	Links
	RaftIndex
}

// Normalize checks the role.
func (r *Role) Normalize() error {
	return cmp.Or(validatePolicyName("role", r.Name), validateDescription(r.Description), r.validate())
}

// Links are the sources of a role's or a token's rules.
type Links struct {
	Policies          []Link            `codec:"policies,omitempty" json:",omitempty"`
	ServiceIdentities []ServiceIdentity `codec:"services,omitempty" json:",omitempty"`
	NodeIdentities    []NodeIdentity    `codec:"nodes,omitempty" json:",omitempty"`
}

// Link names a policy or a role, by ID if that is set.
//
// Link names a policy or a role. A request may give either field; only the ID is stored.
type Link struct {
	ID   string `codec:"id,omitempty"`
	Name string `codec:"name,omitempty"`
}

// ServiceIdentity may register one service, and read the catalog.
type ServiceIdentity struct {
	ServiceName string   `codec:"name"`
	Datacenters []string `codec:"datacenters,omitempty" json:",omitempty"`
}

// NodeIdentity may register one node, and read the services.
type NodeIdentity struct {
	NodeName   string `codec:"name"`
	Datacenter string `codec:"dc,omitempty"`
}

func (l Links) validate() (err error) {
	if n := len(l.Policies) + len(l.ServiceIdentities) + len(l.NodeIdentities); n > MaxLinks {
		return Errorf(Invalid, "there are %d policies and identities; the limit is %d", n, MaxLinks)
	}
	for _, identity := range l.ServiceIdentities {
		err = cmp.Or(err, ValidateName("a service identity's name", identity.ServiceName))
	}
	for _, identity := range l.NodeIdentities {
		err = cmp.Or(err, ValidateName("a node identity's name", identity.NodeName))
	}
	return err
}

func validatePolicyName(what, name string) error {
	if !policyName.MatchString(name) {
		return Errorf(Invalid, "Invalid %s name %q: use 1 to 128 letters, digits, '-' and '_'", what, name)
	}
	return nil
}

func validateDescription(text string) error {
	if len(text) > MaxDescriptionBytes {
		return Errorf(Invalid, "the description takes %d bytes; the limit is %d", len(text), MaxDescriptionBytes)
	}
	return nil
}
