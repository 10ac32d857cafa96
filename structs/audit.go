package structs

import "strings"

// AuditClass is a part of the trail with a bound of its own, so that none can push out another's records.
type AuditClass int

// The classes.
const (
	// AuditChange is for changes to work, rights, secrets, volumes and the cluster, and for access to containers and secrets.
	AuditChange AuditClass = iota
	// AuditRequested is for the frequent writes, which are recorded only on request.
	AuditRequested
	// AuditCounted is for denials, and for what containers read.
	AuditCounted
)

// AuditOptions are the kinds of write that are recorded only on request.
var AuditOptions = []string{AuditKeys, AuditCatalog, AuditSessions, AuditClaims}

// The names of those.
const (
	AuditKeys     = "keys"
	AuditCatalog  = "catalog"
	AuditSessions = "sessions"
	AuditClaims   = "claims"
)

// The results that are no error's code.
const (
	AuditOK = "ok"
	// AuditBegun is for what is recorded before it happens, such as a command in a container.
	AuditBegun = "begun"
	// AuditUnchanged is for a write whose condition did not hold.
	AuditUnchanged = "unchanged"
)

// AuditRecord says who did what. It holds no value of a secret, a key or a variable.
type AuditRecord struct {
	// Number rises with each record.
	Number int  `codec:"number,omitempty"`
	Time   Time `codec:"time,omitempty"`
	// User and Accessor are those of the caller's token. On an open cluster, User is the caller's own word.
	User     string `codec:"user,omitempty"`
	Accessor string `codec:"accessor,omitempty" json:",omitempty"`
	// From is the caller's address, and Via the agent that it called.
	From    string   `codec:"from,omitempty" json:",omitempty"`
	Via     string   `codec:"via,omitempty" json:",omitempty"`
	Action  string   `codec:"action"`
	Targets []string `codec:"targets,omitempty" json:",omitempty"`
	Detail  string   `codec:"detail,omitempty" json:",omitempty"`
	// Result is "ok", "begun", "unchanged" or the code of Error.
	Result string `codec:"result,omitempty"`
	Error  string `codec:"error,omitempty" json:",omitempty"`
	// Count is set if the record stands for so many calls.
	Count     int        `codec:"count,omitempty" json:",omitempty"`
	Class     AuditClass `codec:"class,omitempty" json:"-"`
	RaftIndex `json:"-"`
}

const maxAuditText, maxAuditTargets = 300, MaxSpecsPerRequest

// SetOutcome records a failure, or else success.
func (r *AuditRecord) SetOutcome(err error) {
	if r.Result = AuditOK; err != nil {
		r.Result, r.Error = string(CodeOf(err)), err.Error()
	}
}

// Abridge bounds what a caller chooses.
func (r *AuditRecord) Abridge() {
	abridge := func(text string) string {
		if len(text) <= maxAuditText {
			return text
		}
		return strings.ToValidUTF8(text[:maxAuditText], "") + "…"
	}
	r.Targets = Each(r.Targets[:min(len(r.Targets), maxAuditTargets)], abridge)
	for _, text := range []*string{&r.User, &r.From, &r.Via, &r.Detail, &r.Error} {
		*text = abridge(*text)
	}
}

// Weight is about the memory that it takes.
func (r *AuditRecord) Weight() Bytes {
	size := 320 + len(r.User) + len(r.Accessor) + len(r.From) + len(r.Via) + len(r.Action) + len(r.Detail) + len(r.Error)
	for _, target := range r.Targets {
		size += 16 + len(target)
	}
	return Bytes(size)
}
