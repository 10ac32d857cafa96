package structs

import (
	"cmp"
	"slices"
	"strings"
)

// Defaults and limits of an external application.
const (
	DefaultAttempts      = 2
	MaxAttempts          = 100
	DefaultMasterTimeout = 10 * Minute
	DefaultLeaseTimeout  = 10 * Minute
	MaxApplicationTags   = 10
	MaxListedUsers       = 256
	MaxCredentialBytes   = 256 << 10
)

// ExternalSettings is the part of an ExternalSpec that the application keeps as it is.
type ExternalSettings struct {
	ID ApplicationID `codec:"id"`
	// Title is the submitter's name for it, and Type says what kind of program it is.
	Title string   `codec:"title,omitempty"`
	Type  string   `codec:"type,omitempty" json:",omitempty"`
	Tags  []string `codec:"tags,omitempty" json:",omitempty"`
	// Unmanaged is set if the submitter runs the master. It then has one attempt.
	Unmanaged   bool `codec:"unmanaged,omitempty" json:",omitempty"`
	MaxAttempts int  `codec:"max_attempts"`
	// FailureWindow, if set, is how long a failure counts against MaxAttempts.
	FailureWindow Duration `codec:"failure_window,omitempty" json:",omitempty"`
	// Viewers may see its details and Modifiers may kill it, as its owner and its queue's administrators may.
	Viewers   Users `codec:"viewers,omitempty" json:",omitempty"`
	Modifiers Users `codec:"modifiers,omitempty" json:",omitempty"`
	// MasterTimeout is how long the master may make no call, and LeaseTimeout how long it may leave a container unstarted.
	MasterTimeout Duration `codec:"master_timeout"`
	LeaseTimeout  Duration `codec:"lease_timeout"`
}

// ParseUsers reads an ACL in YARN's form: users with commas between, and after
// a space groups, which muster does not have and so gives nothing.
func ParseUsers(acl string) Users {
	users, _, _ := strings.Cut(acl, " ")
	return strings.FieldsFunc(users, func(r rune) bool { return r == ',' })
}

// String undoes ParseUsers.
func (u Users) String() string { return cmp.Or(strings.Join(u, ","), " ") }

// Launch is what to run in a container. It is a secret.
type Launch struct {
	Template Template `codec:"template"`
	// Credentials are opaque. The process finds them in the file CredentialsFile in its home.
	Credentials []byte `codec:"credentials,omitempty"`
}

// CredentialsFile holds a Launch's credentials, if it has any.
const CredentialsFile = "container_tokens"

// Normalize fills in the defaults and checks the result. Only a launch that muster runs needs a command.
func (l *Launch) Normalize(runs bool) error {
	l.Template.FillDefaults(External)
	t := l.Whole()
	if len(l.Credentials) > MaxCredentialBytes {
		return FieldPath{"credentials"}.Refuse("they take %d bytes; the limit is %d", len(l.Credentials), MaxCredentialBytes)
	}
	if len(t.Volumes)+len(t.TaskNames())+len(t.Upstreams) > 0 || t.IsAttended() {
		return FieldPath{"template"}.Refuse("only a fleet or a job has volumes, tasks, upstreams, a terminal or an input")
	}
	if !runs && len(t.Command) == 0 {
		t.Command = []string{"none"} // so that the rest is checked
	}
	return t.Validate(External)
}

// Whole returns the template with the credentials among its files.
func (l *Launch) Whole() Template {
	t := l.Template
	if len(l.Credentials) > 0 {
		t.Files = slices.Concat(t.Files, []File{{Path: CredentialsFile, Content: string(l.Credentials)}})
	}
	return t
}

// The variables that an external application's containers get besides the usual ones.
const (
	// EnvGrant holds the text of the container's ContainerID.
	EnvGrant = envPrefix + "GRANT"
	// EnvMasterToken, which only a master gets, holds its attempt's secret.
	EnvMasterToken = envPrefix + "MASTER_TOKEN"
	// EnvGRPCAddress is where the node's agent serves gRPC. Every container gets it.
	EnvGRPCAddress = envPrefix + "GRPC_ADDR"
)

// Sizes bounds a container. Max holds the most that any node has of each resource.
type Sizes struct {
	Min Resources `codec:"min"`
	Max Resources `codec:"max"`
}
