package structs

import (
	"cmp"
	"regexp"

	"github.com/google/uuid"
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

// The tokens that every cluster has.
const (
	// AnonymousID is the accessor of the token whose rights a caller without one has.
	AnonymousID     = "00000000-0000-0000-0000-000000000002"
	AnonymousSecret = "anonymous"
	// AdminID and AdminUser stand for the token that comes with the keys, and is in no table.
	AdminID   = "00000000-0000-0000-0000-000000000001"
	AdminUser = "admin"
)

// Token is a secret that carries rights.
type Token struct {
	// AccessorID names the token, and SecretID is what its holder sends. Both are made if left empty.
	AccessorID  string `codec:"accessor"`
	SecretID    string `codec:"secret"`
	Description string `codec:"description,omitempty"`
	// User owns what the token submits. If it is empty, the accessor does.
	User string `codec:"user,omitempty" json:",omitempty"`
	Links
	Roles []Link `codec:"roles,omitempty" json:",omitempty"`
	// Local is kept for Consul's clients; with one datacenter it means nothing.
	Local bool `codec:"local,omitempty"`
	// ExpirationTTL is another way to ask for an ExpirationTime. Neither can be changed later.
	//
	// ExpirationTTL is another way to ask for an ExpirationTime, and is never stored.
	ExpirationTTL  Duration `codec:"ttl,omitempty" json:",omitempty"`
	ExpirationTime Time     `codec:"expires,omitempty" json:",omitempty"`
	CreateTime     Time     `codec:"created_at,omitempty"`
	// Delegation is set only on a delegation token, which has no links of its own.
	Delegation *Delegation `codec:"delegation,omitempty" json:"-"`
	RaftIndex
}

// Owner returns the user that the token acts as.
func (t *Token) Owner() string { return cmp.Or(t.User, t.AccessorID) }

// Expired reports whether the token has stopped working.
func (t *Token) Expired(now Time) bool { return t.ExpirationTime != 0 && now >= t.ExpirationTime }

// Normalize checks the token. Its errors never show the secret.
func (t *Token) Normalize() error {
	switch {
	case t.Delegation != nil:
		return Errorf(Invalid, "Invalid Token: a delegation token is made by GetDelegationToken")
	case t.AccessorID != "" && !IsUUID(t.AccessorID):
		return Errorf(Invalid, "Invalid Token: AccessorID is not a valid UUID; leave it out to have one made")
	case t.SecretID != "" && !IsUUID(t.SecretID) && t.AccessorID != AnonymousID:
		return Errorf(Invalid, "Invalid Token: SecretID is not a valid UUID; leave it out to have one made")
	case t.SecretID != "" && t.SecretID == t.AccessorID:
		return Errorf(Invalid, "Invalid Token: SecretID must differ from AccessorID, which is shown to others")
	case t.ExpirationTTL < 0 || t.ExpirationTTL > 100*MaxDuration:
		return Errorf(Invalid, "Invalid Token: ExpirationTTL is %s; give a positive duration of at most 100 years", t.ExpirationTTL)
	case t.ExpirationTTL != 0 && t.ExpirationTime != 0:
		return Errorf(Invalid, "Invalid Token: give ExpirationTTL or ExpirationTime, not both")
	case len(t.Roles) > MaxLinks:
		return Errorf(Invalid, "there are %d roles; the limit is %d", len(t.Roles), MaxLinks)
	}
	return cmp.Or(ValidateName("user", cmp.Or(t.User, "none")), validateDescription(t.Description), t.validate())
}

// IsUUID reports whether id is a UUID in its usual form.
func IsUUID(id string) bool { return len(id) == len(uuid.Nil.String()) && uuid.Validate(id) == nil }

// ErrNoSuchToken is the answer to a secret that is wrong, revoked or expired. It starts
// with the words that Consul's clients look for.
var ErrNoSuchToken = Errorf(Denied, "ACL not found: the token is unknown, revoked or expired")

// How many delegation tokens one user may have, and the cluster.
const (
	MaxUserDelegations = 4096
	MaxDelegations     = 65536
)

// DelegationPrefix starts the secret of every delegation token, so that even an open cluster knows to check one.
const DelegationPrefix = "delegation_"

// Delegation makes a token stand in for another in matters of work. It
// has that one's rights to queues, may read its nodes, and ends with it.
type Delegation struct {
	// For is the other token's accessor, which is empty on an open cluster.
	For string `codec:"for,omitempty"`
	// Renewer is the one user who may extend it, by Term at a time and up to MaxTime.
	Renewer string   `codec:"renewer,omitempty"`
	Term    Duration `codec:"term"`
	MaxTime Time     `codec:"max_time"`
}
