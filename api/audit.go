package api

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// AuditPage is the most records that one call returns.
const AuditPage = 1000

// AuditFilter selects records of the audit trail. What is left out selects all.
type AuditFilter struct {
	// After is the Number of the last record that the caller has.
	After int
	Since time.Time
	// User may be an accessor. Action matches any of an action's words, and Target also what is of it, such as a fleet's containers.
	User, Action, Target string
	// Last, if set, keeps only so many of the newest.
	Last int
}

// Audit returns a page of records, oldest first.
func (c *Client) Audit(ctx context.Context, f AuditFilter, q Query) ([]AuditRecord, uint64, error) {
	values := q.values()
	setGiven(values, map[string]string{"after": strconv.Itoa(f.After), "last": strconv.Itoa(f.Last), "user": f.User, "action": f.Action, "target": f.Target})
	if !f.Since.IsZero() {
		values.Set("since", f.Since.UTC().Format(time.RFC3339Nano))
	}
	return get[[]AuditRecord](ctx, c, "/v1/audit", values)
}

// CompareRevisions lists the settings in which two revisions of an application differ.
func (c *Client) CompareRevisions(ctx context.Context, name string, from, to int) ([]Difference, error) {
	differences, _, err := get[[]Difference](ctx, c, "/v1/application/"+name+"/revisions/difference", url.Values{"from": {strconv.Itoa(from)}, "to": {strconv.Itoa(to)}})
	return differences, err
}
