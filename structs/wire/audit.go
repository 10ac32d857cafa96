package wire

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// MaxAuditPage bounds the records of one reply.
const MaxAuditPage = 1000

// AuditQuery selects records of the audit trail. What is left out selects all.
type AuditQuery struct {
	// After is the number of the last record that the caller has.
	After int          `codec:"after,omitempty"`
	Since structs.Time `codec:"since,omitempty"`
	User  string       `codec:"user,omitempty"`
	// Action matches any of an action's words, so that "secret" has all about secrets and "delete" every deletion.
	Action string `codec:"action,omitempty"`
	// Target also matches what is of it, such as a fleet's containers and volumes.
	Target string `codec:"target,omitempty"`
	// Last, if set, keeps only so many of the newest.
	Last int `codec:"last,omitempty"`
}

// Matches leaves After and Last to the caller.
func (q *AuditQuery) Matches(r *structs.AuditRecord) bool {
	isTarget := func(target string) bool {
		return target == q.Target || strings.HasPrefix(target, strings.TrimSuffix(q.Target, "/")+"/")
	}
	return r.Time >= q.Since && (q.User == "" || q.User == r.User || q.User == r.Accessor) &&
		(q.Action == "" || strings.Contains(" "+r.Action+" ", " "+q.Action+" ")) && (q.Target == "" || slices.ContainsFunc(r.Targets, isTarget))
}

// Comparison names two revisions of an application.
type Comparison struct {
	Name string `codec:"name"`
	From int    `codec:"from"`
	To   int    `codec:"to"`
}
